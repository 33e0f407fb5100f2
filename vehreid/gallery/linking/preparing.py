"""Preparing embeddings, so that linking works alike, and costs the same, with any model."""

import numpy as np

from vehreid.scoring.distances import Floats, Indices, normalize_in_place, spans
from vehreid.scoring.standardising import CameraStatistics

WIDTH = 256
SAMPLE = 4096  # images that choose the directions


def prepare(vectors: Floats, cameras: Indices) -> Floats:
    """Narrow unit vectors, without what all of a camera's images share."""
    statistics = CameraStatistics.of(vectors, cameras)
    sampled = np.random.default_rng(0).permutation(len(vectors))[:SAMPLE]
    projection = _projection(statistics.apply(vectors[sampled], cameras[sampled]))
    narrow = np.empty((len(vectors), projection.shape[1]), np.float32)
    for part in spans(len(vectors), SAMPLE):
        narrow[part] = statistics.apply(vectors[part], cameras[part]) @ projection
    return normalize_in_place(narrow)


def _projection(sample: Floats) -> Floats:
    """Onto the principal components, with the strongest turned down.

    Those tell a red car from a white van. The details that tell two red cars apart are weaker.
    """
    basis = sample[:WIDTH].T
    for _ in range(2):  # Halko et al., 2011, algorithm 4.4
        basis = np.linalg.qr(sample.T @ (sample @ basis)).Q
    _, strengths, components = np.linalg.svd(sample @ basis, full_matrices=False)
    variances = strengths**2 + 1e-12
    typical = np.average(variances, weights=variances)
    return basis @ components.T / np.sqrt(1 + variances / typical)
