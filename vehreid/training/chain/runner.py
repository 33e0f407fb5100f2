"""Bringing a chain up to each of its stages, from the store or by training."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from vehreid.components import built
from vehreid.training.callbacks.own import build_callback, for_stage
from vehreid.training.callbacks.progress import StageProgress
from vehreid.training.chain.assembly import Assembly
from vehreid.training.chain.link import Row, StageResult, Status, Trained
from vehreid.training.chain.reuse import StoredChain
from vehreid.training.chain.step import Step
from vehreid.training.chain.store import Store
from vehreid.training.fit import Controls, fit
from vehreid.training.job import Job
from vehreid.training.launch.hardware import Hardware
from vehreid.training.loading.table import ImageTable

Report = Callable[[list[Row]], None]
Loggers = Callable[[], Sequence[Logger]]


class ChainRunner(Assembly):
    def __init__(self, job: Job, steps: list[Step], table: ImageTable, hardware: Hardware) -> None:
        super().__init__(job, steps, table, hardware)
        sweep = str(job.sweep.folder) if job.sweep else None
        storing = not job.trainer.debugging
        self.stored = StoredChain(
            steps, Store(job.cache_dir), job.retrain, job.keep, sweep, storing
        )
        self.folder = Path.cwd()  # for what the user's callbacks and profiler write
        self.labelled: list[str] = []  # the viewpoints that a model gave to images that had none

    def obtain(
        self, step: Step, report: Report = lambda rows: None, loggers: Loggers = list
    ) -> tuple[Status, StageResult]:
        """Bring the chain up to the end of `step`. `report` gets its history as that grows."""
        train = partial(self._train, step, report, loggers)
        status, result, self.weights[step.name] = self.stored.obtain(step, train)
        report(result.epochs)
        if step.predicts_viewpoints and len(self.table.lacking_viewpoint):
            self.labelled = self.label_missing_viewpoints(step.name)
        if self.hardware.device.type == "cuda":
            gc.collect()  # a Trainer and its stage hold each other, and with that the GPU's memory
        return status, result

    def controls(self, step: Step) -> Controls:
        arguments = {"default_root_dir": self.folder} | self.job.trainer.arguments
        return Controls(
            self.job.evaluation,
            self.hardware.precision,
            built(arguments, "trainer"),
            self.own_callbacks(step),
        )

    def own_callbacks(self, step: Step) -> list[Callback]:
        folder, validates = self.folder / "checkpoints" / step.name, len(self.table.val) > 0
        configs = for_stage(self.job.callbacks, step.name)
        return [build_callback(*named, folder, validates) for named in configs.items()]

    def _train(self, step: Step, report: Report, loggers: Loggers, checkpoint: Path) -> Trained:
        stage, data = self.set_up(step)
        progress, controls = StageProgress(step.name, step.settings.epochs), self.controls(step)

        def on_epoch(rows: list[Row]) -> None:
            progress.show(rows[-1])
            report(rows)

        controls = replace(
            controls,
            arguments=controls.arguments | {"logger": loggers() or False},
            callbacks=[*controls.callbacks, progress],
            report=on_epoch,
        )
        return fit(stage, data, controls, checkpoint)
