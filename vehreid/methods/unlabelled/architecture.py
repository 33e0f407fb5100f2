"""The sizes of the network that learns without labels."""

from typing import ClassVar

from vehreid import Architecture, BackboneConfig


class UnlabelledConfig(Architecture):
    kinds: ClassVar[dict[str, str]] = {
        "unlabelled": "vehreid.methods.unlabelled.network.UnlabelledModel"
    }

    backbone: BackboneConfig


ARCHITECTURE = UnlabelledConfig
