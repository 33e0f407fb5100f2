"""A job's settings, typed and checked."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeInt, SerializeAsAny

from vehreid.components import TARGET, locate_subclass
from vehreid.config import AbsolutePath, Config, optional, suggestion
from vehreid.data.readers import DatasetConfig
from vehreid.data.synthetic import SyntheticConfig
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.models.catalogue import ArchitectureInJob
from vehreid.training.controls import CallbackConfig, TrainerConfig
from vehreid.training.stage.settings import Name, Names, StageSettings
from vehreid.training.tracking.settings import LoggerConfig


def settings_class(target: str) -> type[StageSettings]:
    """That of a stage's class. A built-in one's is found without importing Lightning."""
    *path, name = target.split(".")
    if path[:2] == ["vehreid", "methods"] and path[2:]:
        with suppress(ImportError, AttributeError):
            module = import_module(".".join([*path[:3], "settings"]))
            return getattr(module, f"{name.removesuffix('Stage')}Settings")
    from vehreid.training.stage.base import Stage

    return locate_subclass(target, f"stage.{TARGET}", Stage).settings_class()


def _typed_settings(values: Any) -> Any:
    if not isinstance(values, Mapping):
        return values
    if TARGET not in values:
        raise ValueError(f"there is no such stage, and no {TARGET} names a class for it")
    kind = settings_class(str(values[TARGET]))
    known = [field.alias or name for name, field in kind.model_fields.items()]
    for key in values:
        if key not in known:
            raise ValueError(f"there is no setting {key}. {suggestion(key, known)}")
    return kind.model_validate(values)


class FurtherDataset(DatasetConfig):
    train: bool = True  # otherwise it is only scored


class Sweep(Config):
    """Where a job stands in a multirun."""

    group: str  # the same whenever the same sweep is run
    swept: dict[str, str]  # this job's value of each swept setting
    folder: AbsolutePath  # Hydra's, new for each command
    shares_gpus: bool  # jobs run side by side on this machine


class Job(Config):
    stage: Name
    stages: dict[Name, Annotated[SerializeAsAny[StageSettings], BeforeValidator(_typed_settings)]]
    model: ArchitectureInJob
    size: str
    ablation: str | None
    experiment: str | None = None
    dataset: DatasetConfig
    datasets: dict[Name, FurtherDataset] = optional({})
    synthetic: SyntheticConfig
    evaluation: EvaluationConfig
    trainer: TrainerConfig
    callbacks: dict[Name, CallbackConfig] = optional({})
    logger: LoggerConfig
    seed: NonNegativeInt
    retrain: Names
    keep: Names
    dry_run: bool = optional(False)
    output_dir: AbsolutePath | None
    cache_dir: AbsolutePath
    sweep: Sweep | None = None

    def resolved(self) -> dict[str, Any]:
        """The settings as plain values, which run the same job again."""
        values = self.model_dump(mode="json", exclude={"sweep"})
        return values | {"output_dir": None} if self.sweep else values  # which holds many jobs
