"""The sizes of the baseline's network."""

from typing import ClassVar, Literal

from vehreid import Architecture, BackboneConfig, Component


class BaselineConfig(Architecture):
    kinds: ClassVar[dict[str, str]] = {"baseline": "vehreid.methods.baseline.network.BaselineModel"}

    backbone: BackboneConfig
    network: Component | None = None  # the user's module, in place of the backbone
    pooling: Literal["mean", "max", "gem"]


ARCHITECTURE = BaselineConfig
