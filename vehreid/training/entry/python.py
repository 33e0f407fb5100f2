"""Training from a script or a notebook: `vehreid.train` and `vehreid.setup`."""

import gc
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import open_dict

from vehreid import job_files
from vehreid.errors import InputError
from vehreid.training.entry import packaged
from vehreid.training.entry.arguments import completed
from vehreid.training.entry.from_hydra import explain, typed_job
from vehreid.training.job import Job
from vehreid.training.launch.processes import launch

if TYPE_CHECKING:
    from vehreid.inference.model import Model
    from vehreid.training.running.parts import Parts

ConfigDir = str | os.PathLike[str] | None


@dataclass(frozen=True)
class TrainedJob:
    folder: Path
    metrics: dict[str, Any]  # as in metrics.json; after a dry run, as in plan.json

    @cached_property
    def model(self) -> "Model":
        from vehreid.inference.torch_model import load_own

        return load_own(self.folder / job_files.MODEL)


def train(*overrides: str, config_dir: ConfigDir = None) -> TrainedJob:
    """Run one job, as `python -m vehreid.run --config-dir CONFIG_DIR OVERRIDES` would."""
    job = compose_job(*overrides, config_dir=config_dir)
    folder = launch(job).folder
    gc.collect()  # the job's networks and maps hold each other
    results = folder / (job_files.PLAN if job.dry_run else job_files.METRICS)
    return TrainedJob(folder, json.loads(results.read_bytes()))


def setup(*overrides: str, config_dir: ConfigDir = None) -> "Parts":
    """The requested stage's module, data and callbacks, for a Trainer of your own."""
    from vehreid.training.running.parts import parts_of

    return parts_of(compose_job(*overrides, config_dir=config_dir))


def compose_job(*overrides: str, config_dir: ConfigDir = None) -> Job:
    arguments = completed(overrides)
    if config_dir:
        arguments.append(f"hydra.searchpath=['file://{Path(config_dir).expanduser().absolute()}']")
    try:
        with _hydra_to_ourselves():
            config = compose("config", arguments, return_hydra_config=True)
    except (HydraException, ValueError) as error:
        raise InputError(explain(error)) from None
    if config.hydra.mode == RunMode.MULTIRUN:
        raise InputError("These settings are a sweep. Run it with python -m vehreid.run.")
    with open_dict(config):
        del config["hydra"]
    return typed_job(config, arguments)


@contextmanager
def _hydra_to_ourselves() -> Iterator[None]:
    """The caller may be a Hydra application itself."""
    callers, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with initialize_config_module(packaged.MODULE, version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = callers
