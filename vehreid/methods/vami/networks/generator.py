"""G_f and G_r: the residual transformation to a multi-view feature map (section 3.2.3)."""

from torch import Tensor, nn

from vehreid.methods.vami.architecture import GeneratorConfig
from vehreid.methods.vami.networks.layers import activation, conv


class PlainBlock(nn.Sequential):
    """Two pre-activated 3x3 convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__(
            activation(width), conv(width, width), activation(width), conv(width, width)
        )


class ResidualBlock(PlainBlock):
    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class Generator(nn.Sequential):
    """(B, 1280, 8, 8) -> (B, 512, 8, 8). Dropout on the input is G_f's noise."""

    def __init__(self, inputs: int, config: GeneratorConfig, blocks: int, dropout: float) -> None:
        block = ResidualBlock if config.residual else PlainBlock
        super().__init__(
            nn.Dropout(dropout),
            conv(inputs, config.width, kernel=1),
            *(block(config.width) for _ in range(blocks)),
            activation(config.width),
        )
