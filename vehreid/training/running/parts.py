"""A stage taken out of its job, for a Trainer of the user's own."""

from dataclasses import dataclass
from pathlib import Path

from pytorch_lightning import Callback

from vehreid.data.digests import looking_once
from vehreid.inference.model import PathLike
from vehreid.inference.model_file import write_model
from vehreid.inference.trained_on import TrainedOn
from vehreid.leases import leasing
from vehreid.models.architecture import Architecture
from vehreid.training.fit import stage_callbacks
from vehreid.training.job import Job
from vehreid.training.launch.hardware import choose_hardware
from vehreid.training.launch.signals import exiting_on_signals
from vehreid.training.loading.datamodule import StageBatches
from vehreid.training.running.preparation import prepare
from vehreid.training.stage.base import Stage


@dataclass(frozen=True)
class Parts:
    module: Stage
    datamodule: StageBatches
    callbacks: list[Callback]  # the rates' schedule, scoring, logging, and any of the settings'
    architecture: Architecture
    trained_on: TrainedOn

    def save_model(self, path: PathLike) -> None:
        """Write the module's model, as it is now, as a model file."""
        write_model(Path(path).expanduser(), self.module.model, self.architecture, self.trained_on)


@looking_once()
@leasing()
def parts_of(job: Job) -> Parts:
    """Earlier stages come from the store, and are trained into it if they are missing."""
    runner, data = prepare(job, choose_hardware(job.trainer, local_rank=0))
    *earlier, requested = runner.steps.values()
    with exiting_on_signals():
        for step in earlier:
            runner.obtain(step)
    stage, batches = runner.set_up(requested)
    callbacks, _ = stage_callbacks(batches, runner.controls(requested))
    return Parts(stage, batches, callbacks, runner.job.model, data.trained_on)
