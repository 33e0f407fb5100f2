"""What the store knows of a stage."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import safetensors.torch
from pydantic import Field
from torch import Tensor

from vehreid.config import Config
from vehreid.fingerprint import digest

Weights = dict[str, Tensor]
Row = dict[str, float]  # named figures of one epoch
Status = Literal["trained", "resumed", "reused"]


@dataclass(frozen=True)
class Link:
    """One stage of a chain, by everything that can change its result."""

    name: str
    needs: tuple[str, ...]
    recipe: dict[str, Any]  # under dotted keys
    extendable: bool  # its first epochs do not depend on how many follow

    @property
    def key(self) -> str:
        return digest(self.name, self.recipe)

    @property
    def code(self) -> str:
        return digest({key: value for key, value in self.recipe.items() if key.startswith("code.")})


class Trained(NamedTuple):
    weights: Weights
    epochs: list[Row]
    kept: Row  # the epoch whose weights these are
    notes: dict[str, Any] = {}  # noqa: RUF012 (anything that JSON can hold)


class StageResult(Config):
    """What the store keeps beside a stage's weights."""

    epochs: list[dict[str, int | float]]
    kept: dict[str, int | float]
    weights: str  # their digest
    sweep: str | None  # the command that trained it, if that was a sweep
    notes: dict[str, Any] = Field(default_factory=dict)
    code: str = ""  # the digest of the code that trained it


def weights_digest(weights: Weights) -> str:
    packed = safetensors.torch.save({key: value.contiguous() for key, value in weights.items()})
    return hashlib.sha256(packed).hexdigest()[:12]
