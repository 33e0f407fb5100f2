"""The batch-hard triplet loss."""

import torch
from torch import Tensor

from vehreid.distributed import whole_batch
from vehreid.models.distances import pairwise_distances


def triplet_loss(features: Tensor, vehicles: Tensor, margin: float) -> Tensor:
    """On each image's farthest positive and nearest negative, over all ranks (Hermans, 2017)."""
    distances, vehicles = pairwise_distances(whole_batch(features)), whole_batch(vehicles)
    same = vehicles[:, None] == vehicles
    positive = distances.masked_fill(~same, 0).amax(dim=1)
    negative = distances.masked_fill(same, torch.inf).amin(dim=1)
    return (positive - negative + margin).relu().mean()
