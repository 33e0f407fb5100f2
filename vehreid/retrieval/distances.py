"""Distances from queries to a gallery, computed a block of queries at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehreid.retrieval.backend import fill_squared_distances

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

# Sizes, in array elements.
BLOCK_SIZE = 2**26  # distances held at once
TILE_SIZE = 2**22  # gallery values handed to FAISS at once
KEPT_SIZE = 5 * 2**24  # gallery values kept in FAISS's format between blocks
CHUNK_SIZE = 2**16  # float64 values worked on at once, which stay in the CPU's cache
MAX_BLOCK_ROWS = 1024


def spans(count: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def normalize_in_place(vectors: Floats) -> Floats:
    """Scale the vectors to unit length, and return them. A zero vector stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    vectors *= (1 / np.where(lengths > 0, lengths, 1))[..., None]
    return vectors


class Distances(ABC):
    """A (query, gallery) matrix that is never held whole."""

    @abstractmethod
    def rows(self) -> Iterator[Floats]:
        """Each query's row in turn. The caller may change it, and later rows may overwrite it."""

    def margin(self, query: int, values: Floats) -> Floats:
        """How near to each of these values another must be for `rows` to misorder the two."""
        return np.zeros_like(values)

    def refine(self, query: int, columns: Indices, row: Floats) -> NDArray[np.float64]:
        """Precise values for these columns of the current row, to compare with one another."""
        return row[columns].astype(np.float64)


class EmbeddingDistances(Distances):
    """Squared Euclidean distances up to a constant factor: float32 by FAISS, float64 on demand."""

    def __init__(self, query: Floats, gallery: Floats, normalize: bool = False) -> None:
        self.query, self.gallery, self.normalize = query, gallery, normalize
        self.width = gallery.shape[1]
        # Rounding error grows with the vectors' length, so move the origin into their midst.
        # Otherwise the near-equal embeddings of an untrained network would all be near-ties.
        self._origin = self._points(gallery[:: len(gallery) // 64 + 1]).mean(axis=0)
        self._scale = 1.0 if normalize else _float32_safe_scale(query, gallery)
        self._kept_tiles: dict[int, NDArray[np.float32]] = {}
        self._query_lengths = np.zeros(len(query))
        self._longest_in_gallery = 0.0

    def rows(self) -> Iterator[Floats]:
        height = max(1, min(len(self.query), MAX_BLOCK_ROWS, BLOCK_SIZE // len(self.gallery)))
        buffer = np.empty((height, len(self.gallery)), dtype=np.float32)
        for queries in spans(len(self.query), height):
            points = self.centred(self.query[queries])
            self._query_lengths[queries] = np.sqrt(np.vecdot(points, points))
            block = buffer[: len(points)]
            for columns in spans(len(self.gallery), TILE_SIZE // self.width):
                fill_squared_distances(block[:, columns], points, self._tile(columns))
            yield from block

    def margin(self, query: int, values: Floats) -> Floats:
        # Rounding errors mostly cancel, so they grow with the root of the width, and with the
        # two vectors' squared lengths. The triangle inequality bounds the gallery vector's.
        length = self._query_lengths[query]
        reach = np.minimum(length + np.sqrt(np.abs(values)), self._longest_in_gallery)
        rounding = 2.0**-23 * (8 + 2 * self.width**0.5)
        return rounding * (length**2 + reach**2)

    def refine(self, query: int, columns: Indices, row: Floats) -> NDArray[np.float64]:
        copies: Indices | slice = slice(None)
        if len(columns) > 1024:  # so many near-ties are likely to be copies of a few vectors
            columns, copies = np.unique(self.first_copy[columns], return_inverse=True)
        point = self._points(self.query[query])
        squared = np.empty(len(columns))
        for chunk in spans(len(columns), CHUNK_SIZE // self.width):
            differences = self._points(self.gallery[columns[chunk]])
            differences -= point
            if self._scale != 1:
                differences *= self._scale
            squared[chunk] = np.vecdot(differences, differences)
        return squared[copies]

    def centred(self, vectors: Floats) -> NDArray[np.float32]:
        """The vectors as FAISS gets them."""
        result = np.empty(vectors.shape, dtype=np.float32)
        for chunk in spans(len(vectors), CHUNK_SIZE // self.width):
            points = self._points(vectors[chunk])
            points -= self._origin
            result[chunk] = points if self._scale == 1 else points * self._scale
        return result

    def _points(self, vectors: Floats) -> Floats:
        points = vectors.astype(np.float64, order="C")
        return normalize_in_place(points) if self.normalize else points

    def _tile(self, columns: slice) -> NDArray[np.float32]:
        tile = self._kept_tiles.get(columns.start)
        if tile is None:
            tile = self.centred(self.gallery[columns])
            longest = float(np.vecdot(tile, tile).max()) ** 0.5
            self._longest_in_gallery = max(self._longest_in_gallery, longest)
            if columns.stop * self.width <= KEPT_SIZE:
                self._kept_tiles[columns.start] = tile
        return tile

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
