"""Searching a gallery: FAISS proposes, and the stored vectors give the true distances."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from vehreid.errors import InputError
from vehreid.gallery import approximate
from vehreid.gallery.store import GalleryStore, Ids, Vectors
from vehreid.scoring.backend import faiss

EFFORT = 64  # IVF's nprobe, or HNSW's efSearch
OVERSAMPLING = 4  # candidates for each result, since FAISS's distances are rounded or compressed


@dataclass(frozen=True)
class Match:
    path: str
    distance: float  # Euclidean


class Searcher:
    """Keeps what it has read in memory, and follows what any process adds or removes."""

    def __init__(self, store: GalleryStore) -> None:
        self.store = store
        self._lock = threading.Lock()
        self._file_version: int | None = None
        self._start_over()

    def search(self, queries: Vectors, top: int, effort: int = EFFORT) -> list[list[Match]]:
        """Each query's nearest images, nearest first."""
        if min(top, effort) < 1:
            raise InputError(f"top and effort must be at least 1, not {top} and {effort}.")
        if queries.shape[1:] != (self.store.width,) or not np.isfinite(queries).all():
            raise InputError(f"A query must be {self.store.width} finite numbers.")
        with self._lock:
            self._catch_up()
            found: list[list[Match]] = [[] for _ in queries]
            for index, ids in (self._indexed, self._recent):
                approximate.set_effort(index, effort)
                for row, matches in self._nearest(index, ids, queries, top).items():
                    found[row] += matches
        return [sorted(matches, key=lambda m: (m.distance, m.path))[:top] for matches in found]

    def _start_over(self) -> None:
        self._indexed: tuple[Any, Ids] = faiss.IndexFlatL2(self.store.width), np.empty(0, np.int64)
        self._recent: tuple[Any, Ids] = faiss.IndexFlatL2(self.store.width), np.empty(0, np.int64)

    def _catch_up(self) -> None:
        file = self.store.folder / approximate.FILE
        version = file.stat().st_mtime_ns if file.exists() else None
        if version != self._file_version:
            self._start_over()
            if version is not None:
                self._indexed = approximate.read(self.store)
            self._file_version = version
        last_id = int(max([0, *self._indexed[1][-1:], *self._recent[1][-1:]]))
        for new_ids, vectors in self.store.blocks(after=last_id):
            index, ids = self._recent
            index.add(vectors)
            self._recent = index, np.concatenate([ids, new_ids])

    def _nearest(self, index: Any, ids: Ids, queries: Vectors, top: int) -> dict[int, list[Match]]:
        """At least `top` candidates for each query, if the index can find so many."""
        found: dict[int, list[Match]] = {}
        waiting, count = list(range(len(queries))) if len(ids) else [], top
        while waiting:  # again, for the queries whose candidates had been removed
            count = min(OVERSAMPLING * count, len(ids))
            _, proposed = index.search(queries[waiting], count)
            asked, waiting = waiting, []
            for row, places in zip(asked, proposed, strict=True):
                places = places[(places >= 0) & (places < len(ids))]  # FAISS pads with -1
                paths, vectors = self.store.fetch(ids[places].tolist())
                distances = np.linalg.norm(vectors - queries[row].astype(np.float64), axis=1)
                found[row] = list(map(Match, paths, distances.tolist()))
                if len(paths) < top and len(places) == count < len(ids):
                    waiting.append(row)
        return found
