"""A backbone whose pooled features are whitened."""

import torch
from torch import Tensor, nn

from vehreid import Backbone, Embedder, unit
from vehreid.methods.unlabelled.architecture import UnlabelledConfig

ROWS_AT_ONCE = 4096


class Whitening(nn.Module):
    """Shrinks the directions in which one vehicle's images differ (Radenovic et al. 2018)."""

    centre: Tensor
    projection: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("projection", torch.eye(features))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.centre) @ self.projection

    def fit(self, features: Tensor, vehicles: Tensor, shrinkage: float) -> None:
        """`shrinkage` is the variance added in every direction, as a share of the mean variance."""
        counts = vehicles.bincount().clamp(min=1)[:, None]
        means = features.new_zeros(len(counts), features.shape[1])
        means.index_add_(0, vehicles, features).div_(counts)
        scatter = torch.zeros_like(self.projection, dtype=torch.float64)
        for part, of in zip(
            features.split(ROWS_AT_ONCE), vehicles.split(ROWS_AT_ONCE), strict=True
        ):
            differences = (part - means[of]).to(scatter.device)
            scatter += differences.T @ differences
        variances, directions = torch.linalg.eigh(scatter / scatter.diag().mean().clamp(min=1e-12))
        gains = (1 + variances.clamp(min=0) / shrinkage).rsqrt()
        self.centre.copy_(features.mean(dim=0))
        self.projection.copy_(directions * gains @ directions.T)


class UnlabelledModel(Embedder):
    def __init__(self, config: UnlabelledConfig) -> None:
        super().__init__()
        self.backbone = Backbone(config.backbone, config.image_size)
        self.norm = nn.BatchNorm1d(self.backbone.channels, affine=False)
        self.whitening = Whitening(self.backbone.channels)

    def describe(self, maps: Tensor) -> Tensor:
        """(B, C, H, W) -> (B, C), the features that are trained."""
        return unit(self.norm(maps.mean(dim=(2, 3))))

    def trunk(self) -> nn.Module:
        return self.backbone

    def embed_maps(self, maps: Tensor) -> Tensor:
        return unit(self.whitening(self.describe(maps)))
