"""PSA's two branches over one backbone (section 3.2)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vehreid.errors import InputError
from vehreid.fingerprint import incidental
from vehreid.methods.psa.architecture import PsaConfig
from vehreid.models.backbone import Backbone
from vehreid.models.embedder import Embedder, Embeddings, unit

POOLS: dict[str, Callable[..., Tensor]] = {
    "max": nn.functional.max_pool2d,
    "mean": nn.functional.avg_pool2d,
}


def pyramid_pool(maps: Tensor, stripes: int, pooling: str) -> Tensor:
    """Pool each run of 1 to stripes - 1 stripes: (B, C, H, W) -> (B, regions, C)."""
    pool, (rows, columns) = POOLS[pooling], maps.shape[2:]
    step, spare = divmod(rows, stripes)  # stripes that do not divide the rows overlap
    single = pool(maps, (step + spare, columns), stride=(step, 1))  # (B, C, stripes, 1)
    runs = [pool(single, (length, 1), stride=1) for length in range(1, stripes)]
    return torch.cat(runs, dim=2).flatten(2).transpose(1, 2)


def spatial_attention(maps: Tensor, damping: float) -> Tensor:
    """Eq. 1 and 2, a softmax of the channel sums: (B, C, H, W) -> (B, 1, H, W)."""
    activation = maps.sum(dim=1, keepdim=True, dtype=torch.float32)
    return (activation / maps.shape[1] ** damping).flatten(1).softmax(dim=1).view_as(activation)


class StripedBackbone(Backbone):
    def __init__(self, config: PsaConfig) -> None:
        super().__init__(config.backbone, config.image_size)
        self.stripes = config.stripes

    @incidental
    def check_maps(self, maps: Tensor) -> None:
        if maps.shape[2] < self.stripes:
            raise InputError(
                f"At model.image_size={list(self.image_size)}, the map of {self.config.name} has "
                f"{maps.shape[2]} rows, too few for model.stripes={self.stripes}."
            )


class PsaFeatures(NamedTuple):
    before_norm: Tensor  # (B, 512), for the triplet loss
    whole: Tensor  # (B, 512)
    regions: Tensor  # (B, 20, 512)
    attention: Tensor  # (B, 1, H, W)

    def joined(self) -> Tensor:
        """All 21 vectors, each of length 1, end to end."""
        return unit(torch.cat([self.whole[:, None], self.regions], dim=1)).flatten(1)


class PsaModel(Embedder):
    def __init__(self, config: PsaConfig) -> None:
        super().__init__()
        self.config = config
        self.regions = config.stripes * (config.stripes + 1) // 2 - 1
        self.backbone = StripedBackbone(config)
        # On pooled vectors, a 1x1 convolution is a linear layer.
        self.reduce_whole = nn.Linear(self.backbone.channels, config.features, bias=False)
        self.reduce_regions = nn.Linear(self.backbone.channels, config.features, bias=False)
        self.norm_whole = nn.BatchNorm1d(config.features)
        self.norm_regions = nn.BatchNorm1d(self.regions * config.features)

    def describe(self, images: Tensor) -> PsaFeatures:
        maps = self.backbone(images)  # (B, 2048, 24, 8)
        attention = spatial_attention(maps, self.config.attention_damping)
        # Eq. 3, with weights that average 1, to keep the features at a size that suits the margin.
        attended = maps * (attention * attention[0].numel()).to(maps.dtype)
        pooled = POOLS[self.config.whole_pooling](attended, maps.shape[2:])
        before_norm = self.reduce_whole(pooled.flatten(1))
        regions = self.reduce_regions(
            pyramid_pool(maps, self.config.stripes, self.config.region_pooling)
        )
        regions = self.norm_regions(regions.flatten(1)).view_as(regions)
        return PsaFeatures(before_norm, self.norm_whole(before_norm), regions, attention)

    @incidental
    def embeddings_to_plot(self) -> Embeddings:
        return {"PSA's feature": self}

    def attention_maps(self, images: Tensor) -> Tensor:
        return self.describe(images).attention

    def forward(self, images: Tensor) -> Tensor:
        return unit(self.describe(images).joined())
