"""PSA's two branches over one backbone (section 3.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vehreid.errors import InputError
from vehreid.models.architecture import PsaConfig
from vehreid.models.embedder import Embedder, unit
from vehreid.models.psa.backbone import Backbone


def pyramid_pool(maps: Tensor, stripes: int) -> Tensor:
    """The maximum over each run of 1 to stripes - 1 stripes: (B, C, H, W) -> (B, regions, C)."""
    level = nn.functional.max_pool2d(maps, (maps.shape[2] // stripes, maps.shape[3]))
    levels = [level]
    for _ in range(stripes - 2):  # a run is two overlapping runs that are one stripe shorter
        levels.append(nn.functional.max_pool2d(levels[-1], (2, 1), stride=1))
    return torch.cat(levels, dim=2).flatten(2).transpose(1, 2)


def spatial_attention(maps: Tensor, damping: float) -> Tensor:
    """Eq. 1 and 2, the softmax over positions of the channel sum: (B, C, H, W) -> (B, H * W)."""
    activation = maps.sum(dim=1, dtype=torch.float32).flatten(1)
    return (activation / maps.shape[1] ** damping).softmax(dim=1)


class PsaFeatures(NamedTuple):
    before_norm: Tensor  # (B, 512), for the triplet loss
    whole: Tensor  # (B, 512)
    regions: Tensor  # (B, 20, 512)
    attention: Tensor  # (B, H * W)


class PsaModel(Embedder):
    kind = "psa"

    def __init__(self, config: PsaConfig) -> None:
        super().__init__()
        self.stripes, self.damping = config.stripes, config.attention_damping
        self.regions = config.stripes * (config.stripes + 1) // 2 - 1
        self.backbone = Backbone(config.backbone)
        if config.image_size[0] % (multiple := self.backbone.stride * config.stripes):
            raise InputError(
                f"The height in model.image_size must be a multiple of {multiple}: "
                f"{config.stripes} stripes, at the backbone's stride of {self.backbone.stride}."
            )
        # On pooled vectors, a 1x1 convolution is a linear layer.
        self.reduce_whole = nn.Linear(self.backbone.channels, config.features, bias=False)
        self.reduce_regions = nn.Linear(self.backbone.channels, config.features, bias=False)
        self.norm_whole = nn.BatchNorm1d(config.features)
        self.norm_regions = nn.BatchNorm1d(self.regions * config.features)

    def describe(self, images: Tensor) -> PsaFeatures:
        maps = self.backbone(images)  # (B, 2048, 24, 8)
        attention = spatial_attention(maps, self.damping)
        attended = (maps.flatten(2) @ attention[:, :, None]).squeeze(2)  # eq. 3, then pooling
        before_norm = self.reduce_whole(attended)
        regions = self.reduce_regions(pyramid_pool(maps, self.stripes))
        regions = self.norm_regions(regions.flatten(1)).view_as(regions)
        return PsaFeatures(before_norm, self.norm_whole(before_norm), regions, attention)

    def attention_maps(self, images: Tensor) -> Tensor:
        maps = self.backbone(images)
        return spatial_attention(maps, self.damping).view(-1, 1, *maps.shape[2:])

    def forward(self, images: Tensor) -> Tensor:
        features = self.describe(images)
        vectors = torch.cat([features.whole[:, None], features.regions], dim=1)
        return unit(unit(vectors).flatten(1))
