"""The sizes of VAMI's networks."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from vehreid.config import Config
from vehreid.errors import InputError
from vehreid.fingerprint import incidental
from vehreid.models.architecture import Architecture, BackboneConfig, Width
from vehreid.viewpoints import VIEWPOINTS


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


class VamiConfig(Architecture):
    kinds: ClassVar[dict[str, str]] = {
        "vami_single_view": "vehreid.methods.vami.networks.fnet.SingleViewModel",
        "vami_attentive": "vehreid.methods.vami.networks.attention.AttentiveModel",
        "vami_real_views": "vehreid.methods.vami.networks.real_views.RealViewsModel",
        "vami_multi_view": "vehreid.methods.vami.networks.multi_view.MultiViewModel",
    }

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

    @incidental
    def for_viewpoints(self, views: tuple[str, ...]) -> Self:
        from vehreid.data.readers import VIEWPOINT_HELP  # which opening a model does not need

        if len(views) < 2:
            found = f"only the viewpoint {views[0]}" if views else "no viewpoints"
            raise InputError(
                f"The training images have {found}. stage=psa and stage=baseline need none.\n"
                f"{VIEWPOINT_HELP}"
            )
        return self.model_copy(update={"views": views})

    @incidental
    def stage_for(self, kind: str) -> str:
        last = "contrastive" if self.discriminator else "adversarial"
        earlier = {
            "vami_single_view": "fnet",
            "vami_attentive": "attention",
            "vami_real_views": "gr_pretrain",
        }
        return earlier.get(kind, last)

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


ARCHITECTURE = VamiConfig
