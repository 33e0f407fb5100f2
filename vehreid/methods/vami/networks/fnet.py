"""F-Net: single-view features and the viewpoint (section 3.2.1)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vehreid.fingerprint import incidental
from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.layers import LEAK, conv_layer, dense
from vehreid.models.backbone import Backbone
from vehreid.models.embedder import Embedder, Embeddings, unit


class Description(NamedTuple):
    features: Tensor  # (B, 1024), the second fc
    view_features: Tensor  # (B, 256)
    view_logits: Tensor  # (B, V)


class PaperConvolutions(nn.Sequential):
    """Conv1 to Conv4."""

    def __init__(self, config: VamiConfig) -> None:
        width = config.fnet.width
        super().__init__(
            conv_layer(3, width, kernel=5, stride=config.fnet.first_stride),
            conv_layer(width, 2 * width, kernel=5, stride=2),
            conv_layer(2 * width, 4 * width, stride=2),
            conv_layer(4 * width, 8 * width, stride=2),
        )

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(2 * images - 1)


class TimmConvolutions(nn.Module):
    """A backbone's map, brought to Conv4's shape so that the rest of VAMI stays as it is."""

    def __init__(self, config: VamiConfig) -> None:
        super().__init__()
        assert config.backbone
        channels, *self.cells = config.map_shape
        self.backbone = Backbone(config.backbone, config.image_size)
        self.reduce = conv_layer(self.backbone.channels, channels, kernel=1)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.reduce(self.backbone(images))
        return nn.functional.interpolate(maps, self.cells, mode="bilinear")


class FNet(nn.Module):
    view_centres: Tensor  # (V, 256), the central viewpoint features

    def __init__(self, config: VamiConfig) -> None:
        super().__init__()
        features = config.fnet.features
        channels, rows, columns = config.map_shape
        self.convolutions = (TimmConvolutions if config.backbone else PaperConvolutions)(config)
        self.conv5 = conv_layer(channels, 2 * channels, stride=2)
        self.fc = nn.Sequential(
            nn.Flatten(),
            dense(2 * channels * (rows // 2) * (columns // 2), features),
            nn.LeakyReLU(LEAK),
            dense(features, features),
        )
        # As wide as Conv4, since eq. 3 multiplies the two.
        self.view_fc = nn.Sequential(
            nn.LeakyReLU(LEAK), dense(features, channels), nn.LeakyReLU(LEAK)
        )
        self.view_head = nn.Linear(channels, len(config.views))
        self.register_buffer("view_centres", torch.zeros(len(config.views), channels))

    def conv4(self, images: Tensor) -> Tensor:
        """(B, 3, 256, 256) -> (B, 256, 8, 8)"""
        return self.convolutions(images)

    def describe(self, maps: Tensor) -> Description:
        """The layers after Conv4."""
        features = self.fc(self.conv5(maps))
        view_features = self.view_fc(features)
        return Description(features, view_features, self.view_head(view_features))

    def forward(self, images: Tensor) -> Description:
        return self.describe(self.conv4(images))


class SingleViewModel(Embedder):
    """Embeds with F-Net's second fc. The other VAMI models change what follows Conv4."""

    def __init__(self, config: VamiConfig) -> None:
        super().__init__()
        self.fnet, self.views = FNet(config), config.views

    def trunk(self) -> nn.Module:
        return self.fnet.convolutions

    def embed_maps(self, maps: Tensor) -> Tensor:
        return unit(self.fnet.describe(maps).features)

    def view_logits(self, images: Tensor) -> Tensor:
        return self.fnet(images).view_logits

    @incidental
    def embeddings_to_plot(self) -> Embeddings:
        return {"F-Net's single-view feature": self}

    @incidental
    def beside_fnets_feature(self, title: str) -> Embeddings:
        before = "Before: F-Net's single-view feature"
        return {before: lambda images: unit(self.fnet(images).features), title: self}
