"""Centre loss (Wen et al. 2016): each vehicle's embeddings are drawn to a learned centre."""

import torch
from torch import Tensor, nn


class CentreLoss(nn.Module):
    def __init__(self, num_classes: int, embedding_size: int, power: float = 2.0) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(num_classes, embedding_size))
        self.power = power

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return (embeddings - self.centres[labels]).abs().pow(self.power).mean()
