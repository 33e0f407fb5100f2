"""The classifiers of PSA's regions."""

import torch
from torch import Tensor, nn


class IdentityHeads(nn.Module):
    """A classifier for each of several vectors: (B, heads, C) -> (B, heads, vehicles)."""

    def __init__(self, heads: int, features: int, vehicles: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.001 * torch.randn(heads, features, vehicles))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors.transpose(0, 1) @ self.weight).transpose(0, 1)
