"""Distances within a batch, for the metric losses."""

import torch
from torch import Tensor


def pairwise_distances(vectors: Tensor) -> Tensor:
    """Euclidean, (B, B), in float32 and with finite gradients where two vectors are equal."""
    with torch.autocast(vectors.device.type, enabled=False):
        vectors = vectors.float()
        norms = vectors.square().sum(dim=1)
        return (norms[:, None] + norms - 2 * vectors @ vectors.T).clamp(min=1e-12).sqrt()
