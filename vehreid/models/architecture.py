"""The sizes of a method's networks: all that a model file needs in order to rebuild them."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator

from vehreid.config import Config, optional
from vehreid.fingerprint import incidental

Width = Annotated[int, Field(ge=1, le=8192)]
Side = Annotated[int, Field(ge=16, le=1024)]


class Architecture(Config):
    """The settings under `model`. Each method has a subclass."""

    # A method's own embedders, by the name that a model file knows each by.
    kinds: ClassVar[dict[str, str]] = {}

    name: str  # of the method
    image_size: tuple[Side, Side]  # height, width
    target: str | None = optional(None, alias="_target_")  # the user's subclass

    @incidental
    def for_viewpoints(self, views: tuple[str, ...]) -> Self:
        """As it must be for a training set that has labels for these viewpoints."""
        return self

    @incidental
    def stage_for(self, kind: str) -> str:
        """The stage that trains a model of this kind further."""
        return self.name


class BackboneConfig(Config):
    name: str = Field(pattern=r"^[\w.-]+$")  # a timm model
    pretrained: bool
    file: Path | None = None  # pretrained weights on disk, in place of the hub's
    # The stages or blocks to keep. None keeps all, and -1 all but the last.
    depth: int | None = Field(ge=-64, le=64)
    last_stride: Literal[1, 2]
    instance_norm: bool = False  # of the image, in place of the pretrained mean and deviation
    checkpointing: bool = optional(False)  # less memory, for one more forward pass in each step

    @field_validator("depth")
    @classmethod
    def _keeps_two_levels(cls, depth: int | None) -> int | None:
        if depth in (0, 1):
            raise ValueError("keep at least 2 levels, or count from the end with -1, -2 and so on")
        return depth
