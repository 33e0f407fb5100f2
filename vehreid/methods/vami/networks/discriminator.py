"""D: judges multi-view features, and yields the embedding (section 3.2.3)."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.layers import conv_layer, dense

NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm


class Discriminator(nn.Module):
    def __init__(self, config: VamiConfig) -> None:
        super().__init__()
        channels, rows, columns = config.map_shape
        assert config.discriminator
        width = config.discriminator.width
        self.before_join = nn.Sequential(
            conv_layer(config.generator.width, width), conv_layer(width, width)
        )
        self.conv3 = conv_layer(width + channels, 2 * width, stride=2)
        # A 4x4 convolution of a 4x4 map is a dense layer, which runs faster as one.
        self.conv4 = dense(2 * width * (rows // 2) * (columns // 2), config.discriminator.features)

    def forward(self, multi_view: Tensor, own_view: Tensor) -> Tensor:
        """(B, 512, 8, 8), (B, 256, 8, 8) -> (B, 2048)"""
        hidden = self.before_join(multi_view)
        joined = torch.cat([hidden, own_view.to(hidden.dtype)], dim=1)
        return self.conv4(self.conv3(joined).flatten(1))

    @contextmanager
    def leaving_statistics(self) -> Iterator[None]:
        """Within this, batches are normalised as usual but do not move the running statistics."""
        # Not by turning tracking off, under which SyncBatchNorm fails in half precision.
        momenta = {norm: norm.momentum for norm in self.modules() if isinstance(norm, NORMS)}
        for norm in momenta:
            norm.momentum = 0.0
        try:
            yield
        finally:
            for norm, momentum in momenta.items():
                norm.momentum = momentum
