"""k-reciprocal re-ranking (Zhong et al., CVPR 2017), on sparse matrices."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from vehreid.fingerprint import incidental
from vehreid.scoring.backend import paired_squared_distances
from vehreid.scoring.distances import Distances, EmbeddingDistances, Floats, Indices, spans
from vehreid.scoring.neighbours import neighbours_within
from vehreid.scoring.rerank_settings import Reranking

EXPANSION_ROWS = 4096


@incidental  # no training uses it
class RerankedDistances(Distances):
    """A blend of the original distance and the Jaccard distance between neighbourhoods."""

    def __init__(self, original: EmbeddingDistances, settings: Reranking) -> None:
        self.original, self.original_weight = original, settings.original_weight
        queries = len(original.query)
        points = np.empty((queries + len(original.gallery), original.width), dtype=np.float32)
        original.centred(original.query, out=points[:queries])
        original.centred(original.gallery, out=points[queries:])
        nearest, farthest = neighbours_within(points, max(settings.k1 + 1, settings.k2))
        self._farthest = np.where(farthest > 0, farthest, 1)
        encodings = _encode(_neighbourhoods(nearest, settings.k1), points, self._farthest)
        averaged = nearest[:, : settings.k2]
        encodings = _adjacency(averaged) @ encodings / averaged.shape[1]  # local query expansion
        self._query_encodings = encodings[:queries]
        self._gallery_by_neighbour = encodings[queries:].T.tocsr()

    def blocks(self) -> Iterator[slice]:
        return self.original.blocks()

    def matrix(self, queries: slice) -> Floats:
        scaled = self.original.matrix(queries) / self._farthest[queries, None]
        own = self._query_encodings[queries].tocoo()
        shared = self._gallery_by_neighbour[own.col]  # a row for each of the queries' neighbours
        sizes = np.diff(shared.indptr)
        pairs = own.row.repeat(sizes) * scaled.shape[1] + shared.indices
        overlap = np.bincount(pairs, np.minimum(own.data.repeat(sizes), shared.data), scaled.size)
        jaccard = 1 - (overlap / (2 - overlap)).reshape(scaled.shape)  # each encoding sums to 1
        blend = (1 - self.original_weight) * jaccard + self.original_weight * scaled
        # Copies of a vector must still tie, though only some may have made a neighbour list.
        return blend.take(self.original.first_copy, axis=1)


def _adjacency(neighbours: Indices) -> sparse.csr_array:
    count, each = neighbours.shape
    ones = np.ones(neighbours.size, dtype=np.float32)
    starts = np.arange(count + 1) * each
    return sparse.csr_array((ones, neighbours.flatten(), starts), shape=(count, count))


def _reciprocal(nearest: Indices, k: int) -> sparse.csr_array:
    """Pairs that are among each other's k nearest."""
    forward = _adjacency(nearest[:, : k + 1])
    return forward.multiply(forward.T).tocsr()


def _neighbourhoods(nearest: Indices, k1: int) -> sparse.csr_array:
    """Reciprocal sets, each joined by its members' half-size sets that lie mostly inside it."""
    full, half = _reciprocal(nearest, k1), _reciprocal(nearest, round(k1 / 2))
    half_sizes = np.diff(half.indptr)
    parts = []
    for rows in spans(len(nearest), EXPANSION_ROWS):
        inside = (full[rows] @ half).multiply(full[rows]).tocsr()  # `half` is symmetric
        inside.data[:] = 3 * inside.data > 2 * half_sizes[inside.indices]
        parts.append(full[rows] + inside @ half)
    return sparse.vstack(parts, format="csr")


def _encode(neighbourhoods: sparse.csr_array, points: Floats, farthest: Floats) -> sparse.csr_array:
    """Weigh the members of each neighbourhood by a Gaussian of their distance, to a sum of 1."""
    encodings = neighbourhoods.copy()
    rows = np.repeat(np.arange(len(points)), np.diff(encodings.indptr))
    weights = np.exp(-paired_squared_distances(points, rows, encodings.indices) / farthest[rows])
    encodings.data[:] = weights / np.bincount(rows, weights)[rows]
    return encodings
