"""Taking a chain through the store: each stage is reused, resumed or trained."""

import logging
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import torch

from vehreid.fingerprint import digest
from vehreid.methods.vami.networks.fnet import FNet
from vehreid.models.architecture import VamiConfig
from vehreid.training.callbacks.progress import StageProgress
from vehreid.training.callbacks.retrieval import Row
from vehreid.training.chain.link import StageResult, Status, Trained, weights_digest
from vehreid.training.chain.reuse import StoredChain
from vehreid.training.chain.store import Store
from vehreid.training.compiling import compile_networks, worth_compiling
from vehreid.training.fit import fit
from vehreid.training.job import Job
from vehreid.training.launch.hardware import Hardware
from vehreid.training.loading.datamodule import ImageBatches, StageBatches
from vehreid.training.loading.sources import Maps, Pixels
from vehreid.training.loading.table import ImageTable
from vehreid.training.plan import Step
from vehreid.training.stage import Stage, Weights

log = logging.getLogger(__name__)


class ChainRunner:
    def __init__(self, job: Job, steps: list[Step], table: ImageTable, hardware: Hardware) -> None:
        self.job, self.table, self.hardware = job, table, hardware
        self.steps = {step.name: step for step in steps}
        sweep = str(job.sweep.folder) if job.sweep else None
        self.stored = StoredChain(steps, Store(job.cache_dir), job.retrain, job.keep, sweep)
        self.weights: Weights = {}  # each network, as the latest stage left it

    def obtain(self, step: Step, report: Callable[[list[Row]], None]) -> tuple[Status, StageResult]:
        """Bring the chain up to the end of `step`. `report` gets its history as that grows."""
        status, result, weights = self.stored.obtain(step, partial(self._train, step, report))
        self.weights |= weights
        report(result.epochs)
        return status, result

    def set_up(self, step: Step) -> tuple[Stage[Any], StageBatches]:
        """A stage and its batches, before its first step."""
        source = self.pixels if step.stage.reads == "images" else self.maps
        seed = int(digest(self.job.seed, step.name), 16)
        torch.manual_seed(seed)
        stage = self._build(step, self.weights | step.outside_weights)
        data = StageBatches(self.table, source, self.hardware.device, stage, step.batch, seed)
        steps = step.settings.epochs * len(data.train_dataloader())
        if worth_compiling(self.job.trainer.compile, self.hardware.device, steps):
            compile_networks(stage)
        return stage, data

    def finished(self, name: str) -> Stage[Any]:
        """A stage's networks as the chain has them now, ready to embed."""
        return self._build(self.steps[name], self.weights).to(self.hardware.device).eval()

    def label_missing_viewpoints(self) -> list[str]:
        """Let the trained F-Net label the training images that have no viewpoint."""
        rows, fnet = self.table.lacking_viewpoint, self._fnet()
        found = self.image_batches().collect(
            rows, lambda batch: {"view": fnet(batch.inputs).view_logits.argmax(dim=1)}, "Labelling"
        )
        self.table = self.table.with_viewpoints(rows, found["view"].numpy())
        return [self.table.view_names[view] for view in found["view"]]

    def image_batches(self) -> ImageBatches:
        return ImageBatches(self.table, self.pixels, self.hardware.device)

    @cached_property
    def pixels(self) -> Pixels:
        return Pixels(self.table.paths, self.job.model.image_size, self.job.cache_dir)

    @cached_property
    def maps(self) -> Maps:
        assert isinstance(self.job.model, VamiConfig)
        fnet = self._fnet()
        key = digest(self.pixels.key, self.steps["fnet"].key, weights_digest(fnet.state_dict()))
        file = self.job.cache_dir / "arrays" / f"maps-{key}.bin"
        return Maps(self.pixels, fnet.conv4, self.job.model.map_shape, self.hardware.device, file)

    def _fnet(self) -> FNet:
        return cast(FNet, self.finished("fnet").model.fnet)

    def _train(self, step: Step, report: Callable[[list[Row]], None], checkpoint: Path) -> Trained:
        stage, data = self.set_up(step)
        progress = StageProgress(step.name, step.settings.epochs)

        def on_epoch(rows: list[Row]) -> None:
            progress.show(rows[-1])
            report(rows)

        fitted = fit(stage, data, self.hardware.precision, checkpoint, on_epoch, progress)
        return Trained(stage.trained_weights(), fitted.epochs, fitted.kept)

    def _build(self, step: Step, weights: Weights) -> Stage[Any]:
        stage = step.stage(self.job.model, step.settings, self.table.classes)
        stage.load_networks(weights)
        return stage.to(memory_format=torch.channels_last)
