"""k-reciprocal re-ranking (Zhong et al., CVPR 2017), on sparse matrices."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from vehreid.retrieval.distances import Distances, EmbeddingDistances, Floats, Indices, spans
from vehreid.retrieval.neighbours import neighbours_within

EXPANSION_ROWS = 4096


@dataclass(frozen=True)
class Reranking:
    k1: int = 20  # the size of the reciprocal neighbourhood
    k2: int = 6  # how many neighbours' encodings are averaged
    original_weight: float = 0.3  # the paper's lambda


class RerankedDistances(Distances):
    """A blend of the original distance and the Jaccard distance between neighbourhoods."""

    def __init__(self, original: EmbeddingDistances, settings: Reranking) -> None:
        self.original, self.original_weight = original, settings.original_weight
        points = np.concatenate([original.centred(v) for v in (original.query, original.gallery)])
        nearest, farthest = neighbours_within(points, max(settings.k1 + 1, settings.k2))
        self._farthest = np.where(farthest > 0, farthest, 1)
        encodings = _encode(_neighbourhoods(nearest, settings.k1), points, self._farthest)
        averaged = nearest[:, : settings.k2]
        encodings = _adjacency(averaged) @ encodings / averaged.shape[1]  # local query expansion
        self._query_encodings = encodings[: len(original.query)]
        self._gallery_by_neighbour = encodings[len(original.query) :].T.tocsr()

    def rows(self) -> Iterator[Floats]:
        encodings = self._query_encodings
        for query, row in enumerate(self.original.rows()):
            own = slice(*encodings.indptr[query : query + 2])
            shared = self._gallery_by_neighbour[encodings.indices[own]]
            weights = np.repeat(encodings.data[own], np.diff(shared.indptr))
            overlap = np.bincount(shared.indices, np.minimum(weights, shared.data), len(row))
            jaccard = 1 - overlap / (2 - overlap)  # each encoding sums to 1
            scaled = row / self._farthest[query]
            blend = (1 - self.original_weight) * jaccard + self.original_weight * scaled
            # Copies of a vector must still tie, though only some may have made a neighbour list.
            yield blend[self.original.first_copy]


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
    lengths = np.vecdot(points, points)
    for row, (start, stop) in enumerate(pairwise(encodings.indptr)):
        members = encodings.indices[start:stop]
        squared = lengths[row] + lengths[members] - 2 * np.vecdot(points[members], points[row])
        weights = np.exp(-squared / farthest[row])
        encodings.data[start:stop] = weights / weights.sum()
    return encodings
