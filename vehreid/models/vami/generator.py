"""G_f and G_r: the residual transformation to a multi-view feature map (section 3.2.3)."""

from torch import Tensor, nn

from vehreid.models.vami.layers import activation, conv


class ResidualBlock(nn.Module):
    """Pre-activation, with two 3x3 convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            activation(width), conv(width, width), activation(width), conv(width, width)
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.residual(maps)


class Generator(nn.Sequential):
    """(B, 1280, 8, 8) -> (B, 512, 8, 8). Dropout on the input is G_f's noise."""

    def __init__(self, inputs: int, width: int, blocks: int, dropout: float = 0.0) -> None:
        super().__init__(
            nn.Dropout(dropout),
            conv(inputs, width, kernel=1),
            *(ResidualBlock(width) for _ in range(blocks)),
            activation(width),
        )
