"""What is linked: tracks, each with one camera, one span of time and one vector."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vehreid.scoring.distances import Floats, Indices, normalize_in_place, spans
from vehreid.scoring.labels import members
from vehreid.viewpoints import UNKNOWN

Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]

PAIRS_AT_ONCE = 512  # so that their vectors stay in the CPU's cache


@dataclass(frozen=True)
class Tracks:
    vectors: Floats  # of unit length
    camera: Indices  # numbered from 0, or UNKNOWN
    start: Numbers  # NaN where there is no time
    end: Numbers
    handicap: Floats  # taken off each of the track's similarities

    @classmethod
    def of(cls, vectors: Floats, camera: Indices, start: Numbers, end: Numbers) -> Self:
        return cls(vectors, camera, start, end, np.zeros(len(camera), np.float32))

    def __len__(self) -> int:
        return len(self.camera)

    @property
    def timed(self) -> Mask:
        return ~np.isnan(self.start)

    def by_camera(self) -> list[Indices]:
        """The tracks of each known camera, the earliest first and those without a time last."""
        cameras = members(self.camera - UNKNOWN)[1:]
        return [own[np.argsort(self.start[own], kind="stable")] for own in cameras]

    def merged(self, groups: Indices) -> Self:
        """One track for each group. The groups are numbered from 0, and each lies in one camera."""
        count, ones = groups.max() + 1, np.ones(len(self), np.float32)
        summing = sparse.csr_array((ones, (groups, np.arange(len(self)))))
        camera, start, end = np.empty(count, int), np.full(count, np.nan), np.full(count, np.nan)
        camera[groups] = self.camera
        np.fmin.at(start, groups, self.start)
        np.fmax.at(end, groups, self.end)
        return self.of(normalize_in_place(summing @ self.vectors), camera, start, end)

    def pairs(self, first: Indices, second: Indices) -> "Pairs":
        similarity = np.empty(len(first), np.float32)
        for part in spans(len(first), PAIRS_AT_ONCE):
            similarity[part] = np.vecdot(self.vectors[first[part]], self.vectors[second[part]])
        return Pairs(first, second, similarity - self.handicap[first] - self.handicap[second])

    def similarities(self, rows: Indices, columns: Indices) -> Floats:
        cosines = self.vectors[rows] @ self.vectors[columns].T
        return cosines - self.handicap[rows, None] - self.handicap[columns]

    def in_one_camera(self, pairs: "Pairs") -> Mask:
        return self.camera[pairs.first] == self.camera[pairs.second]

    def both_timed(self, pairs: "Pairs") -> Mask:
        return self.timed[pairs.first] & self.timed[pairs.second]

    def apart_in_time(self, pairs: "Pairs") -> Mask:
        """Whether one is known to have ended before the other began."""
        a, b = pairs.first, pairs.second
        return (self.end[a] < self.start[b]) | (self.end[b] < self.start[a])


@dataclass(frozen=True)
class Pairs:
    first: Indices
    second: Indices
    similarity: Floats  # the cosine, less both handicaps

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        columns = zip(*((part.first, part.second, part.similarity) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: Mask | Indices) -> Self:
        return type(self)(self.first[chosen], self.second[chosen], self.similarity[chosen])
