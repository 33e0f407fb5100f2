"""A job's settings, typed and checked."""

from typing import Any, Self

from pydantic import (
    NonNegativeInt,
    field_validator,
    model_validator,
)

from vehreid.config import AbsolutePath, Config
from vehreid.data.readers import DatasetConfig
from vehreid.data.synthetic import SyntheticConfig
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.models.architecture import Architecture, VamiConfig
from vehreid.training.launch.settings import HardwareConfig
from vehreid.training.settings import StageName, Stages
from vehreid.training.tracking.settings import LoggerConfig

_TRAINED_PARTS = {
    "attention": "attention",
    "gr_pretrain": "discriminator",
    "contrastive": "discriminator",
}


class Sweep(Config):
    """Where a job stands in a multirun."""

    group: str  # the same whenever the same sweep is run
    swept: dict[str, str]  # this job's value of each swept setting
    folder: AbsolutePath  # Hydra's, new for each command
    shares_gpus: bool  # jobs run side by side on this machine


class Job(Config):
    stage: StageName
    stages: Stages
    model: Architecture
    size: str
    ablation: str | None
    dataset: DatasetConfig
    synthetic: SyntheticConfig
    evaluation: EvaluationConfig
    trainer: HardwareConfig
    logger: LoggerConfig
    seed: NonNegativeInt
    retrain: tuple[StageName, ...]
    keep: tuple[StageName, ...]
    output_dir: AbsolutePath | None
    cache_dir: AbsolutePath
    sweep: Sweep | None = None

    @field_validator("retrain", "keep", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _stage_suits_model(self) -> Self:
        if (self.stage == "psa") == isinstance(self.model, VamiConfig):
            raise ValueError(f"stage={self.stage} does not train model={self.model.name}")
        if part := self.lacking_for(self.stage):
            raise ValueError(f"stage={self.stage} has nothing to train: model.{part} is null")
        return self

    @model_validator(mode="after")
    def _objective_has_a_discriminator(self) -> Self:
        if (stage := self.stages.adversarial) and self.lacking_for("gr_pretrain"):
            chosen = stage.objective, stage.matching_weight, stage.attribute_weight
            if chosen != ("feature_matching", 1, 1):
                raise ValueError(
                    "objective, matching_weight and attribute_weight need a discriminator, but "
                    "model.discriminator is null"
                )
        return self

    def lacking_for(self, stage: str) -> str | None:
        """The part of the network that a stage exists to train, if this variant has none."""
        part = _TRAINED_PARTS.get(stage)
        return part if part and getattr(self.model, part, None) is None else None

    def resolved(self) -> dict[str, Any]:
        """The settings as plain values."""
        return self.model_dump(mode="json", exclude={"sweep"}) | {
            "stages": self.stages.model_dump(mode="json", exclude_unset=True)
        }
