"""VAMI's adversarial and pairwise losses."""

import torch
from torch import Tensor, nn

from vehreid.models.distances import pairwise_distances
from vehreid.models.embedder import unit


def real_fake_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """D's part of eq. 5: -log D(real) - log(1 - D(fake))."""
    softplus = nn.functional.softplus
    return softplus(-real_logits.float()).mean() + softplus(fake_logits.float()).mean()


def feature_matching_loss(real: Tensor, fake: Tensor) -> Tensor:
    """G_f's part of eq. 5: the squared distance between the two batches' mean features."""
    return (real.float().mean(dim=0) - fake.float().mean(dim=0)).square().sum()


def contrastive_loss(
    features: Tensor, vehicles: Tensor, margin: float, positive_share: float
) -> Tensor:
    """L_Reid (Hadsell et al. 2006) over all pairs of a batch, on unit vectors.

    The two kinds of pair are weighted as if `positive_share` of them were positive.
    """
    distances = pairwise_distances(unit(features))
    same = vehicles[:, None] == vehicles
    positive = same & ~torch.eye(len(same), dtype=torch.bool, device=same.device)
    pull = _mean_where(distances.square(), positive)
    push = _mean_where((margin - distances).relu().square(), ~same)
    return positive_share * pull + (1 - positive_share) * push


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
