"""Searching a gallery: FAISS proposes, and the stored vectors give the true distances."""

import threading
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vehreid.errors import InputError
from vehreid.gallery import approximate
from vehreid.gallery.moving import Locator
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Ids, Tables, Vectors, parse_names
from vehreid.scoring.backend import faiss

EFFORT = 64  # IVF's nprobe, or HNSW's efSearch
OVERSAMPLING = 4  # candidates for each result, since FAISS's distances are rounded or compressed


@dataclass(frozen=True)
class Match:
    path: str
    distance: float  # Euclidean


class Part(NamedTuple):
    """Some of a gallery's images."""

    finder: Any  # a FAISS index
    ids: Ids  # of its rows, in rising order


class Searcher:
    """Keeps what it has read in memory, and follows what any process adds or removes."""

    def __init__(self, store: GalleryStore) -> None:
        self.store = store
        self._lock = threading.Lock()
        self._file_version: int | None = None
        self._indexed, self._recent = self._empty(), self._empty()

    def search(self, queries: Vectors, top: int, effort: int = EFFORT) -> list[list[Match]]:
        """Each query's nearest images, nearest first."""
        if min(top, effort) < 1:
            raise InputError(f"top and effort must be at least 1, not {top} and {effort}.")
        if queries.shape[1:] != (self.store.width,) or not np.isfinite(queries).all():
            raise InputError(f"A query must be {self.store.width} finite numbers.")
        with self._lock:
            self._catch_up()
            found: list[list[Match]] = [[] for _ in queries]
            for part in (self._indexed, self._recent):
                approximate.set_effort(part.finder, effort)
                for row, matches in self._nearest(part, queries, top).items():
                    found[row] += matches
        return [sorted(matches, key=lambda m: (m.distance, m.path))[:top] for matches in found]

    def _empty(self) -> Part:
        return Part(faiss.IndexFlatL2(self.store.width), np.empty(0, np.int64))

    def _catch_up(self) -> None:
        file = self.store.folder / approximate.FILE
        version = file.stat().st_mtime_ns if file.exists() else None
        if version != self._file_version:
            self._indexed, self._recent = self._empty(), self._empty()
            if version is not None and (read := approximate.read_or_rebuild(self.store)):
                self._indexed = Part(*read)
            self._file_version = version
        last_id = int(max([0, *self._indexed.ids[-1:], *self._recent.ids[-1:]]))
        for new_ids, vectors in self.store.blocks(after=last_id):
            finder, ids = self._recent
            finder.add(vectors)
            self._recent = Part(finder, np.concatenate([ids, new_ids]))

    def _nearest(self, part: Part, queries: Vectors, top: int) -> dict[int, list[Match]]:
        """`top` matches for each query, if the index can find so many."""
        found: dict[int, list[Match]] = {}
        size = len(part.ids)
        waiting, count = list(range(len(queries))) if size else [], top
        while waiting:  # again, for the queries whose candidates had been removed
            count = min(OVERSAMPLING * count, size)
            _, proposed = part.finder.search(queries[waiting], count)
            # FAISS pads with -1.
            candidates = [part.ids[places[(places >= 0) & (places < size)]] for places in proposed]
            nearest = self.store.read(partial(self._matches, queries[waiting], candidates, top))
            found |= zip(waiting, nearest, strict=True)
            waiting = [
                row
                for row, ids in zip(waiting, candidates, strict=True)
                if len(found[row]) < top and len(ids) == count < size
            ]
        return found

    def _matches(
        self, queries: Vectors, candidates: list[Ids], top: int, tables: Tables
    ) -> list[list[Match]]:
        locator, nearest = Locator(tables.settings.home, self.store.folder), []
        for query, ids in zip(queries.astype(np.float64), candidates, strict=True):
            records, vectors = tables.fetch(ids.tolist())
            distances = np.linalg.norm(vectors - query, axis=1).tolist()
            matches = []
            for distance, record in sorted(zip(distances, records.values(), strict=True))[:top]:
                entry = locator.best(parse_names(record))
                matches.append(Match(entry.path, distance))
            nearest.append(matches)
        return nearest
