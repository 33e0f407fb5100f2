"""L_Reid, the contrastive loss of Hadsell et al. 2006."""

import torch
from torch import Tensor

from vehreid.distributed import whole_batch
from vehreid.models.distances import pairwise_distances
from vehreid.models.embedder import unit


def pair_loss(features: Tensor, vehicles: Tensor, margin: float, positive_share: float) -> Tensor:
    """Over all pairs of the whole batch, on unit vectors.

    The two kinds of pair are weighted as if `positive_share` of them were positive.
    """
    distances, vehicles = pairwise_distances(whole_batch(unit(features))), whole_batch(vehicles)
    same = vehicles[:, None] == vehicles
    positive = same & ~torch.eye(len(same), dtype=torch.bool, device=same.device)
    pull = _mean_where(distances.square(), positive)
    push = _mean_where((margin - distances).relu().square(), ~same)
    return positive_share * pull + (1 - positive_share) * push


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
