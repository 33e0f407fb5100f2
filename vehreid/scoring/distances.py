"""Distances from queries to a gallery, computed a block of queries at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehreid.scoring.backend import fill_squared_distances, in_threads

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

# Sizes, in array elements.
BLOCK_SIZE = 2**26  # distances held at once
TILE_SIZE = 2**22  # gallery values handed to FAISS at once
KEPT_SIZE = 5 * 2**24  # gallery values kept in FAISS's format between blocks
CHUNK_SIZE = 2**16  # float64 values worked on at once, which stay in the CPU's cache
MAX_BLOCK_ROWS = 2048

PROBES = 512  # pairs in each block whose rounding error is measured
SAFETY = 6  # the margin, in units of the largest of those errors


def spans(whole: int | slice, step: int) -> Iterator[slice]:
    """A span, or the span from zero to a count, cut into parts."""
    first, stop = (whole.start, whole.stop) if isinstance(whole, slice) else (0, whole)
    step = max(step, 1)
    return (slice(start, min(start + step, stop)) for start in range(first, stop, step))


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The integers of several ranges, one range after the other."""
    return np.repeat(starts + lengths - lengths.cumsum(), lengths) + np.arange(lengths.sum())


def normalize_in_place(vectors: Floats) -> Floats:
    """Scale the vectors to unit length, and return them. A zero vector stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    vectors *= (1 / np.where(lengths > 0, lengths, 1))[..., None]
    return vectors


@contextmanager
def _unbuffered() -> Iterator[None]:
    """NumPy copies rows shorter than its buffer to broadcast over them, which doubles the time."""
    with np.errstate():  # restores the size
        np.setbufsize(512)
        yield


class Distances(ABC):
    """A (query, gallery) matrix that is never held whole."""

    @abstractmethod
    def blocks(self) -> Iterator[slice]:
        """Compute one span of queries after another. The other methods serve the current one."""

    @abstractmethod
    def matrix(self, queries: slice) -> Floats:
        """These queries' rows. The next block may overwrite them."""

    def rows(self) -> Iterator[Floats]:
        for block in self.blocks():
            for query in spans(block, 1):
                yield self.matrix(query)[0]

    def margin(self, queries: Indices, values: Floats) -> Floats:
        """How near to each value another in its row must be for `matrix` to misorder the two."""
        return np.zeros_like(values)

    def refine(self, queries: Indices, columns: Indices, values: Floats) -> Floats:
        """These pairs' values made precise, to compare with one another."""
        return values


class EmbeddingDistances(Distances):
    """Squared Euclidean distances up to a constant factor: float32 by FAISS, float64 on demand."""

    def __init__(self, query: Floats, gallery: Floats, normalize: bool = False) -> None:
        self.query, self.gallery, self.normalize = query, gallery, normalize
        self.width = gallery.shape[1]
        # Rounding error grows with the vectors' length, so move the origin into their midst.
        # Otherwise the near-equal embeddings of an untrained network would all be near-ties.
        self._origin = self._points(gallery[:: len(gallery) // 64 + 1]).mean(axis=0)
        self._scale = 1.0 if normalize else _float32_safe_scale(query, gallery)
        self._query_lengths = np.zeros(len(query))
        self._gallery_lengths = np.zeros(len(gallery))
        self._rounding = 2.0**-23 * (1 + self.width**0.5 / 4)  # raised to what blocks show

    def blocks(self) -> Iterator[slice]:
        count = len(self.gallery)
        height = max(1, min(len(self.query), MAX_BLOCK_ROWS, BLOCK_SIZE // count))
        buffer = np.empty((height, count), dtype=np.float32)
        # The gallery's first tiles are kept for the later blocks. The others share one place.
        step = max(1, min(count, TILE_SIZE // self.width))
        kept = KEPT_SIZE // self.width // step * step if height < len(self.query) else 0
        tiles = np.empty((min(kept + step, count), self.width), dtype=np.float32)
        for queries in spans(len(self.query), height):
            points = self.centred(self.query[queries])
            self._query_lengths[queries] = np.sqrt(np.vecdot(points, points))
            self._block, self._first = buffer[: len(points)], queries.start
            for columns in spans(count, step):
                tile = tiles[min(columns.start, kept) :][: columns.stop - columns.start]
                if queries.start == 0 or columns.start >= kept:
                    self.centred(self.gallery[columns], out=tile)
                    self._gallery_lengths[columns] = np.sqrt(np.vecdot(tile, tile))
                fill_squared_distances(self._block[:, columns], points, tile)
            self._longest_in_gallery = self._gallery_lengths.max()
            self._rounding = max(self._rounding, SAFETY * self._measure_rounding())
            yield queries

    def matrix(self, queries: slice) -> Floats:
        return self._block[queries.start - self._first : queries.stop - self._first]

    def margin(self, queries: Indices, values: Floats) -> Floats:
        # Rounding errors grow with the two vectors' squared lengths, and the triangle inequality
        # bounds the gallery vector's.
        lengths = self._query_lengths[queries]
        reach = np.minimum(lengths + np.sqrt(np.abs(values)), self._longest_in_gallery)
        return self._rounding * (lengths**2 + reach**2)

    def refine(self, queries: Indices, columns: Indices, values: Floats) -> Floats:
        if np.bincount(queries).max() <= 1024:
            return self._precise(queries, columns)
        # So many near-ties are likely to be copies of a few vectors.
        pairs = queries * len(self.gallery) + self.first_copy[columns]
        distinct = np.unique(pairs)
        return self._precise(*np.divmod(distinct, len(self.gallery)))[distinct.searchsorted(pairs)]

    def centred(
        self, vectors: Floats, out: NDArray[np.float32] | None = None
    ) -> NDArray[np.float32]:
        """The vectors as FAISS gets them."""
        result = np.empty(vectors.shape, dtype=np.float32) if out is None else out

        @_unbuffered()
        def fill(part: slice) -> None:
            for chunk in spans(part, CHUNK_SIZE // self.width):
                points = self._points(vectors[chunk])
                points -= self._origin
                result[chunk] = points if self._scale == 1 else points * self._scale

        in_threads(fill, spans(len(vectors), 8 * CHUNK_SIZE // self.width))
        return result

    def _measure_rounding(self) -> float:
        """The largest error in a sample of the block, as a share of the pair's squared lengths.

        It depends on the BLAS and on the vectors. Up to half of the sample are nearest
        neighbours, whose products have the largest sums.
        """
        random = np.random.default_rng(0)
        rows, columns = random.integers(self._block.shape, size=(PROBES, 2)).T
        firsts = np.unique(rows[::2], return_index=True)[1] * 2
        columns[firsts] = [self._block[row].argmin() for row in rows[firsts]]
        queries = self._first + rows
        errors = np.abs(self._block[rows, columns] - self._precise(queries, columns))
        sizes = self._query_lengths[queries] ** 2 + self._gallery_lengths[columns] ** 2
        return float(np.max(errors[sizes > 0] / sizes[sizes > 0], initial=0))

    @_unbuffered()
    def _precise(self, queries: Indices, columns: Indices) -> Floats:
        distinct, places = np.unique(queries, return_inverse=True)
        points = self._points(self.query[distinct])
        squared = np.empty(len(columns))
        for chunk in spans(len(columns), CHUNK_SIZE // 2 // self.width):
            differences = self._points(self.gallery[columns[chunk]])
            differences -= points[places[chunk]]
            if self._scale != 1:
                differences *= self._scale
            squared[chunk] = np.vecdot(differences, differences)
        return squared

    def _points(self, vectors: Floats) -> Floats:
        points = vectors.astype(np.float64, order="C")
        return normalize_in_place(points) if self.normalize else points

    @cached_property
    def first_copy(self) -> Indices:
        """For each gallery row, the first row that holds the same vector."""
        first: dict[bytes, int] = {}
        digests = (sha256(vector.tobytes()).digest() for vector in self.gallery)
        return np.array([first.setdefault(digest, row) for row, digest in enumerate(digests)])


def _float32_safe_scale(*embeddings: Floats) -> float:
    """A factor that keeps squared distances from overflowing or vanishing in float32."""
    largest = max(max(float(vectors.max()), -float(vectors.min())) for vectors in embeddings)
    return 1.0 if largest == 0 or 1e-6 < largest < 1e6 else 1 / largest
