"""What the store knows of a stage."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import safetensors.torch
from pydantic import ConfigDict, Field
from torch import Tensor

from vehreid.config import Config
from vehreid.fingerprint import digest

Weights = dict[str, Tensor]
Row = dict[str, float]  # named figures of one epoch
Status = Literal["trained", "resumed", "reused"]

CODE, NEED = "code.", "stage."  # how a recipe's keys begin, for its code and its earlier stages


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
        return digest({key: value for key, value in self.recipe.items() if key.startswith(CODE)})

    @property
    def epochs_setting(self) -> str:
        return f"stages.{self.name}.epochs"

    def built_on(self, keys: Mapping[str, str]) -> "Link":
        """This stage on earlier ones that have these keys, as kept ones have older keys."""
        earlier = {f"{NEED}{need}": keys[need] for need in self.needs}
        return Link(self.name, self.needs, self.recipe | earlier, self.extendable)

    def differences(self, other: "Link") -> list[str]:
        """The keys in which the two recipes differ."""
        ours, theirs = json.loads(json.dumps([self.recipe, other.recipe]))  # as they are stored
        return sorted(key for key in ours | theirs if ours.get(key, ...) != theirs.get(key, ...))


class Trained(NamedTuple):
    weights: Weights
    epochs: list[Row]
    kept: Row  # the epoch whose weights these are
    notes: dict[str, Any] = {}  # noqa: RUF012 (anything that JSON can hold; never changed)


class StageResult(Config):
    """What the store keeps beside a stage's weights."""

    model_config = ConfigDict(allow_inf_nan=True)  # a logged figure may be either

    epochs: list[dict[str, int | float]]
    kept: dict[str, int | float]
    weights: str  # their digest
    sweep: str | None  # the command that trained it, if that was a sweep
    notes: dict[str, Any] = Field(default_factory=dict)
    code: str = ""  # the digest of the code that trained it


def weights_digest(weights: Weights) -> str:
    packed = safetensors.torch.save({key: value.contiguous() for key, value in weights.items()})
    return hashlib.sha256(packed).hexdigest()[:12]
