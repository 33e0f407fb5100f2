"""PSA's triplet loss and its regions' classifiers."""

import torch
from torch import Tensor, nn

from vehreid.distributed import whole_batch
from vehreid.models.distances import pairwise_distances


def triplet_loss(features: Tensor, vehicles: Tensor, margin: float) -> Tensor:
    """Eq. 7, on each image's farthest positive and nearest negative (Hermans et al. 2017)."""
    distances, vehicles = pairwise_distances(whole_batch(features)), whole_batch(vehicles)
    same = vehicles[:, None] == vehicles
    positive = distances.masked_fill(~same, 0).amax(dim=1)
    negative = distances.masked_fill(same, torch.inf).amin(dim=1)
    return (positive - negative + margin).relu().mean()


class IdentityHeads(nn.Module):
    """A classifier for each of several vectors: (B, heads, C) -> (B, heads, vehicles)."""

    def __init__(self, heads: int, features: int, vehicles: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.001 * torch.randn(heads, features, vehicles))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors.transpose(0, 1) @ self.weight).transpose(0, 1)
