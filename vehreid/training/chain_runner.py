"""Taking a chain through the store: each stage is reused, resumed or trained."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, cast

import torch

from vehreid.config import Config
from vehreid.distributed import from_all, from_first, rank
from vehreid.fingerprint import digest
from vehreid.inference.model_file import read_header, read_tensors, write_tensors
from vehreid.models.architecture import VamiConfig
from vehreid.models.vami.fnet import FNet
from vehreid.stages.base import Stage, Weights
from vehreid.training.callbacks.progress import StageProgress
from vehreid.training.callbacks.retrieval import Row
from vehreid.training.chain import Step, weights_digest
from vehreid.training.compiling import compile_networks, worth_compiling
from vehreid.training.datamodule import ImageBatches, StageBatches
from vehreid.training.fit import fit
from vehreid.training.hardware import Hardware
from vehreid.training.job import Job
from vehreid.training.locks import job_lock
from vehreid.training.sources import Maps, Pixels
from vehreid.training.store import Entry, Store
from vehreid.training.table import ImageTable

log = logging.getLogger(__name__)

Status = Literal["trained", "resumed", "reused"]
_VERBS = {"trained": "train", "resumed": "resume", "reused": "reuse"}


class StageResult(Config):
    """What the store keeps beside a stage's weights."""

    epochs: list[dict[str, int | float]]
    kept: dict[str, int | float]  # the epoch whose weights these are
    weights: str  # their digest
    sweep: str | None  # the command that trained it, if that was a sweep


class ChainRunner:
    def __init__(self, job: Job, steps: list[Step], table: ImageTable, hardware: Hardware) -> None:
        self.job, self.table, self.hardware = job, table, hardware
        self.steps = {step.name: step for step in steps}
        self.store = Store(job.cache_dir)
        self.sweep = str(job.sweep.folder) if job.sweep else None
        self.weights: Weights = {}  # each network, as the latest stage left it
        self.results: dict[str, StageResult] = {}

    def announce(self) -> None:
        """Say what will be reused, and why the rest cannot be."""
        reusable: dict[str, StageResult] = {}
        for step in self.steps.values():
            status: Status = "trained"
            if reusable.keys() >= set(step.needs):
                entry = self._entry(step, reusable)
                status = self._status(step, entry)
                if status == "reused":
                    reusable[step.name] = _stored(entry)
            log.info("%-12s %s%s", step.name, _VERBS[status], self._reason(step, status))

    def obtain(self, step: Step, report: Callable[[list[Row]], None]) -> tuple[Status, StageResult]:
        """Bring the chain up to the end of `step`. `report` gets its history as that grows."""
        entry = self._entry(step, self.results)
        with job_lock(entry.lock, step.name):
            status = from_first(self._status(step, entry))
            if status != "reused":
                self._train(step, entry, report)
            result, weights = _stored(entry), read_tensors(entry.result)
            entry.folder.touch()
            from_all("read")
        self.weights |= weights
        self.results[step.name] = result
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

    def _train(self, step: Step, entry: Entry, report: Callable[[list[Row]], None]) -> None:
        stage, data = self.set_up(step)
        if rank() == 0:
            entry.begin(step.recipe)
        progress = StageProgress(step.name, step.settings.epochs)

        def on_epoch(rows: list[Row]) -> None:
            progress.show(rows[-1])
            report(rows)

        fitted = fit(stage, data, self.hardware.precision, entry.checkpoint, on_epoch, progress)
        if rank() == 0:
            weights = stage.trained_weights()
            result = StageResult(
                epochs=fitted.epochs,
                kept=fitted.kept,
                weights=weights_digest(weights),
                sweep=self.sweep,
            )
            write_tensors(entry.result, weights, result.model_dump_json())
            entry.checkpoint.unlink()
        from_all("stored")

    def _build(self, step: Step, weights: Weights) -> Stage[Any]:
        stage = step.stage(self.job.model, step.settings, self.table.classes)
        stage.load_networks(weights)
        return stage.to(memory_format=torch.channels_last)

    def _entry(self, step: Step, results: dict[str, StageResult]) -> Entry:
        return self.store.entry(step.name, step.key, [results[need].weights for need in step.needs])

    def _status(self, step: Step, entry: Entry) -> Status:
        if entry.checkpoint.exists():  # beside a result, it is that of an unfinished retraining
            return "resumed"
        if not entry.result.exists():
            return "trained"
        # A sweep retrains a stage once, not once for each of its jobs.
        retrained = self.sweep and _stored(entry).sweep == self.sweep
        return "trained" if step.name in self.job.retrain and not retrained else "reused"

    def _reason(self, step: Step, status: Status) -> str:
        if status != "trained":
            return ""
        if step.name in self.job.retrain:
            return "  (as asked)"
        differences = self.store.differences(step.name, step.recipe)
        if differences is None:
            return "  (none is stored)"
        if not differences:
            return "  (unless the stages before it come out as they did)"
        more = f", and {len(differences) - 4} more" if len(differences) > 4 else ""
        return f"  (the nearest stored one differs in {', '.join(differences[:4])}{more})"


def _stored(entry: Entry) -> StageResult:
    return StageResult.model_validate_json(read_header(entry.result))
