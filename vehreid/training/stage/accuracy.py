"""A classifier's accuracy over an epoch."""

import torch
from torch import Tensor
from torchmetrics import Metric

from vehreid.viewpoints import UNKNOWN


class Accuracy(Metric):
    """Over the known labels. Unlike `ignore_index`, it never makes the host wait for a GPU."""

    full_state_update = False
    correct: Tensor
    known: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("correct", torch.tensor(0), dist_reduce_fx="sum")
        self.add_state("known", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, logits: Tensor, labels: Tensor) -> None:
        self.correct += (logits.argmax(dim=1) == labels).sum()
        self.known += (labels != UNKNOWN).sum()

    def compute(self) -> Tensor:
        return self.correct / self.known.clamp(min=1)
