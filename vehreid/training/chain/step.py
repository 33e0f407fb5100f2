"""A stage, as one job wants it."""

from dataclasses import dataclass

from vehreid.data.sampling import BatchShape
from vehreid.training.chain.link import Link, Weights
from vehreid.training.stage.base import Stage
from vehreid.training.stage.settings import StageSettings


@dataclass(frozen=True)
class Step(Link):
    stage: type[Stage]
    settings: StageSettings
    batch: BatchShape
    ancestors: tuple[str, ...]  # all the stages that it builds on, in the chain's order
    outside_weights: Weights  # pretrained, or from the user's `start_from`
    leaves: Weights  # what it adds to the chain: the shapes alone
    predicts_viewpoints: bool
    maps_from: str | None  # if it reads maps, the stage that left their trunk as it is
