"""The sizes of the networks: all that a model file needs in order to rebuild them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from vehreid.config import Config
from vehreid.viewpoints import VIEWPOINTS

Width = Annotated[int, Field(ge=1, le=8192)]
Side = Annotated[int, Field(ge=16, le=1024)]


class BackboneConfig(Config):
    name: str = Field(pattern=r"^[\w.-]+$")  # a timm model
    pretrained: bool
    file: Path | None = None  # pretrained weights on disk, in place of the hub's
    # The stages or blocks to keep. None keeps all, and -1 all but the last.
    depth: int | None = Field(ge=-64, le=64)
    last_stride: Literal[1, 2]
    instance_norm: bool = False  # of the image, in place of the pretrained mean and deviation

    @field_validator("depth")
    @classmethod
    def _keeps_two_levels(cls, depth: int | None) -> int | None:
        if depth in (0, 1):
            raise ValueError("keep at least 2 levels, or count from the end with -1, -2 and so on")
        return depth


class FNetConfig(Config):
    width: Width  # of Conv1; each later convolution doubles it
    first_stride: int = Field(ge=1, le=8)
    features: Width


class AttentionConfig(Config):
    steps: int = Field(ge=1, le=16)  # the paper's k
    hidden: Width


class GeneratorConfig(Config):
    width: Width
    blocks: int = Field(ge=1, le=32)
    dropout: float = Field(ge=0, lt=1)  # the paper's n; G_f only
    residual: bool
    pointwise: bool  # a control: G_f is one 1x1 convolution of Conv4


class DiscriminatorConfig(Config):
    width: Width
    features: Width


class VamiConfig(Config):
    name: Literal["vami"]
    image_size: tuple[Side, Side]  # height, width
    # Those that the training set has labels for, in the order of VIEWPOINTS.
    views: tuple[Literal["front", "front_side", "side", "rear_side", "rear"], ...] = VIEWPOINTS
    backbone: BackboneConfig | None = None  # in place of F-Net's first four convolutions
    fnet: FNetConfig
    attention: AttentionConfig | None  # None joins Conv4 with noise, as on VehicleID
    generator: GeneratorConfig
    discriminator: DiscriminatorConfig | None  # None has G_f complete Conv4, for F-Net to finish

    @property
    def map_shape(self) -> tuple[int, int, int]:
        """Conv4's channels, height and width."""
        stride = 8 * self.fnet.first_stride
        return 8 * self.fnet.width, self.image_size[0] // stride, self.image_size[1] // stride

    @field_validator("backbone", mode="before")
    @classmethod
    def _no_name_is_no_backbone(cls, backbone: Any) -> Any:
        if not isinstance(backbone, dict) or backbone.get("name") is not None:
            return backbone
        if backbone.get("file") or backbone.get("instance_norm"):
            raise ValueError("name a timm network in model.backbone.name")
        return None

    @model_validator(mode="after")
    def _strides_divide_the_image(self) -> Self:
        stride = 16 * self.fnet.first_stride
        if any(side % stride for side in self.image_size):
            raise ValueError(f"image_size must be a multiple of F-Net's total stride, {stride}")
        return self

    @model_validator(mode="after")
    def _pointwise_replaces_attention(self) -> Self:
        if self.generator.pointwise and self.attention:
            raise ValueError("generator.pointwise replaces attention, so that must be null")
        return self


class PsaConfig(Config):
    name: Literal["psa"]
    image_size: tuple[Side, Side]
    backbone: BackboneConfig
    stripes: int = Field(ge=2, le=32)
    features: Width
    region_pooling: Literal["max", "mean"]
    whole_pooling: Literal["max", "mean"]
    # Attention logits are the channel sum / channels ** this: 0 is the paper's, 1 the mean.
    attention_damping: float = Field(ge=0, le=1)


Architecture = Annotated[VamiConfig | PsaConfig, Field(discriminator="name")]
