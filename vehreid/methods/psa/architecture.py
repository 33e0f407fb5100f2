"""The sizes of PSA's network."""

from typing import ClassVar, Literal

from pydantic import Field

from vehreid.models.architecture import Architecture, BackboneConfig, Width


class PsaConfig(Architecture):
    kinds: ClassVar[dict[str, str]] = {"psa": "vehreid.methods.psa.network.PsaModel"}

    backbone: BackboneConfig
    stripes: int = Field(ge=2, le=32)
    features: Width
    region_pooling: Literal["max", "mean"]
    whole_pooling: Literal["max", "mean"]
    # Attention logits are the channel sum / channels ** this: 0 is the paper's, 1 the mean.
    attention_damping: float = Field(ge=0, le=1)


ARCHITECTURE = PsaConfig
