"""Softmax classifiers over a feature vector, for labels that may be partly unknown."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vehreid.distributed import whole_batch
from vehreid.viewpoints import UNKNOWN


class AttributeHeads(nn.Module):
    """One linear classifier for each attribute in `classes`."""

    def __init__(self, features: int, classes: Mapping[str, int]) -> None:
        super().__init__()
        self.classes = dict(classes)
        self.linear = nn.Linear(features, sum(classes.values()))

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        logits = self.linear(features).split(list(self.classes.values()), dim=1)
        return dict(zip(self.classes, logits, strict=True))


def classification_loss(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """Cross-entropy, averaged over the known labels of the whole batch."""
    losses = nn.functional.cross_entropy(
        logits.float(), labels, ignore_index=UNKNOWN, reduction="none", label_smoothing=smoothing
    )
    known = whole_batch(labels) != UNKNOWN
    return losses.mean() * len(known) / known.sum().clamp(min=1)


def attribute_loss(
    logits: Mapping[str, Tensor], labels: Mapping[str, Tensor], smoothing: float = 0.0
) -> Tensor:
    """The sum of each attribute's `classification_loss`."""
    losses = [classification_loss(logits[name], labels[name], smoothing) for name in logits]
    return torch.stack(losses).sum()
