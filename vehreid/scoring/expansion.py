"""Query expansion, weighted by similarity."""

import numpy as np

from vehreid.fingerprint import incidental
from vehreid.scoring.distances import EmbeddingDistances, Floats, normalize_in_place
from vehreid.scoring.neighbours import smallest

SIMILARITY_POWER = 3


@incidental  # no training uses it
def expand_queries(query: Floats, gallery: Floats, neighbours: int) -> Floats:
    """Blend each unit-length query with its nearest gallery vectors. No label is read."""
    expanded = query.copy()
    for vector, row in zip(expanded, EmbeddingDistances(query, gallery).rows(), strict=True):
        nearest = gallery[smallest(row, neighbours)]
        vector += np.maximum(nearest @ vector, 0) ** SIMILARITY_POWER @ nearest
    return normalize_in_place(expanded)
