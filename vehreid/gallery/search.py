"""Searching a gallery: FAISS proposes, and the stored vectors give the true distances."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vehreid.errors import InputError
from vehreid.gallery import approximate
from vehreid.gallery.entries import Time, as_given
from vehreid.gallery.moving import Locator
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Ids, Tables, Vectors, parse_names
from vehreid.scoring.backend import faiss

if TYPE_CHECKING:  # a plain search starts sooner without the readers that it imports
    from vehreid.gallery.selection import Selection, Selector

EFFORT = 64  # IVF's nprobe, or HNSW's efSearch
OVERSAMPLING = 4  # candidates for each result, since FAISS's distances are rounded or compressed
PART_SIZE = 2**23  # vector elements of selected images that are searched at once


@dataclass(frozen=True)
class Match:
    path: str
    distance: float  # Euclidean
    camera: str | None = None
    track: str | None = None
    time: Time | None = None


class Part(NamedTuple):
    """Some of a gallery's images."""

    finder: Any  # a FAISS index
    ids: Ids  # of its rows


class Searcher:
    """Keeps what it has read in memory, and follows what any process adds or removes."""

    def __init__(self, store: GalleryStore) -> None:
        self.store = store
        self._lock = threading.Lock()
        self._file_version: int | None = None
        self._indexed, self._recent = self._empty(), self._empty()

    def search(
        self, queries: Vectors, top: int, effort: int = EFFORT, among: "Selection | None" = None
    ) -> list[list[Match]]:
        """Each query's nearest images, nearest first."""
        if min(top, effort) < 1:
            raise InputError(f"top and effort must be at least 1, not {top} and {effort}.")
        if queries.shape[1:] != (self.store.width,) or not np.isfinite(queries).all():
            raise InputError(f"A query must be {self.store.width} finite numbers.")
        with self._lock:
            self._catch_up()
            found: list[list[Match]] = [[] for _ in queries]
            for part in self._selected(among) if among else (self._indexed, self._recent):
                approximate.set_effort(part.finder, effort)
                for row, matches in self._nearest(part, queries, top, among).items():
                    found[row] += matches
        return [sorted(matches, key=lambda m: (m.distance, m.path))[:top] for matches in found]

    @cached_property
    def _selector(self) -> "Selector":
        from vehreid.gallery.selection import Selector

        return Selector(self.store)

    def _selected(self, selection: "Selection") -> Iterator[Part]:
        """Searched exactly, as an approximate index would miss the few among the many."""
        selected, length = self._selector.ids(selection), PART_SIZE // self.store.width
        for start in range(0, len(selected), length):
            ids, finder = selected[start : start + length], faiss.IndexFlatL2(self.store.width)
            places = np.flatnonzero(np.isin(self._recent.ids, ids))
            others = np.setdiff1d(ids, self._recent.ids[places]).tolist()
            stored, vectors = self.store.read(partial(Tables.fetch, ids=others))
            finder.add(vectors)
            finder.add(self._recent.finder.reconstruct_batch(places))
            yield Part(finder, np.concatenate([np.array([*stored], int), self._recent.ids[places]]))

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

    def _nearest(
        self, part: Part, queries: Vectors, top: int, among: "Selection | None"
    ) -> dict[int, list[Match]]:
        """`top` matches for each query, if the index can find so many."""
        found: dict[int, list[Match]] = {}
        size = len(part.ids)
        waiting, count = list(range(len(queries))) if size else [], top
        while waiting:  # again, for the queries whose candidates had been removed
            count = min(OVERSAMPLING * count, size)
            _, proposed = part.finder.search(queries[waiting], count)
            # FAISS pads with -1.
            candidates = [part.ids[places[(places >= 0) & (places < size)]] for places in proposed]
            matches = partial(self._matches, queries[waiting], candidates, top, among)
            found |= zip(waiting, self.store.read(matches), strict=True)
            waiting = [
                row
                for row, ids in zip(waiting, candidates, strict=True)
                if len(found[row]) < top and len(ids) == count < size
            ]
        return found

    def _matches(
        self,
        queries: Vectors,
        candidates: list[Ids],
        top: int,
        among: "Selection | None",
        tables: Tables,
    ) -> list[list[Match]]:
        locator, nearest = Locator(tables.settings.home, self.store.folder), []
        for query, ids in zip(queries.astype(np.float64), candidates, strict=True):
            records, vectors = tables.fetch(ids.tolist())
            distances = np.linalg.norm(vectors - query, axis=1).tolist()
            matches = []
            for distance, record in sorted(zip(distances, records.values(), strict=True))[:top]:
                if names := [name for name in parse_names(record) if not among or name in among]:
                    entry = locator.best(names)
                    time = as_given(entry.time, tables.settings.time_kind)
                    matches.append(Match(entry.path, distance, entry.camera, entry.track, time))
            nearest.append(matches)
        return nearest


def search_as_one(vectors: Vectors, search: Callable[[Vectors], list[list[Match]]]) -> list[Match]:
    """Matches by the root mean square of their distances to several images of one vehicle.

    That ranks as the mean vector does. The distance to the mean alone would be smaller for every
    vehicle, and would let strangers pass a threshold that was set for single images.
    """
    mean = vectors.mean(axis=0, keepdims=True)
    spread = float(np.square(vectors - mean).sum(axis=1).mean())
    return [replace(m, distance=math.sqrt(m.distance**2 + spread)) for m in search(mean)[0]]
