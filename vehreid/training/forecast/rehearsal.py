"""Timing each kind of work on a sample of the images, and scaling it to the whole dataset."""

import resource
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import mean, median
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import Callback, Trainer
from torch import Tensor

from vehreid.data.records import Dataset
from vehreid.data.sampling import Rows
from vehreid.distributed import from_first, rank, world_size
from vehreid.inference.evaluation import score_dataset, score_split
from vehreid.models.embedder import on_blank_images
from vehreid.training.chain.assembly import Assembly
from vehreid.training.chain.runner import ChainRunner
from vehreid.training.chain.step import Step
from vehreid.training.fit import stage_callbacks
from vehreid.training.forecast.costs import Cost
from vehreid.training.loading.datamodule import SCORING_BATCH, ImageBatches, StageBatches
from vehreid.training.loading.sources import Flags, Maps, Pixels, Source, room_for_maps
from vehreid.training.running.results import Pair
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch
from vehreid.training.trainer import make_trainer, quiet_lightning

SAMPLE = 512  # images that are decoded
SCORED_QUERIES = 1200
WARM_UP, FEWEST_STEPS, MOST_STEPS, ENOUGH_SECONDS = 2, 3, 40, 1.5
EMBEDDED_BATCHES = 3

T = TypeVar("T")


class Rehearsal(Assembly):
    """The job's own stages and batches, with every image replaced by one of the sample."""

    def __init__(self, runner: ChainRunner, scratch: Path) -> None:
        table, job = runner.table, runner.job.model_copy(update={"cache_dir": scratch})
        lacking = table.lacking_viewpoint  # which a trained stage would have labelled
        table = table.with_viewpoints(lacking, lacking % max(len(table.views), 1))
        super().__init__(job, list(runner.steps.values()), table, runner.hardware)
        self.runner, self.scratch = runner, scratch
        self.weights = {name: {} for name in self.steps}  # random ones are as fast as any
        self.sample = table.paths[:: -(-len(table.paths) // SAMPLE)]

    @cached_property
    def pixels(self) -> Pixels:
        return Pixels(self.sample, self.job.model.image_size, self.scratch)

    def source_for(self, step: Step) -> Source:
        return _Repeated(super().source_for(step), len(self.sample))

    def image_batches(self) -> ImageBatches:
        source = _Repeated(self.pixels, len(self.sample))
        return ImageBatches(self.table, source, self.hardware.device)

    def caching_pixels(self, identity: str, images: int) -> Cost:
        height, width = self.job.model.image_size
        return Cost(identity, self._decoding * images, 0, images * height * width * 3)

    def caching_maps(self, identity: str, step: Step) -> Cost:
        assert self._decoding  # so that it is not counted again
        maps, seconds = self._timed(partial(Assembly.source_for, self, step))
        scale = len(self.table.paths) / len(self.sample)
        assert isinstance(maps, Maps)
        size = int(maps.cache.nbytes * scale) if maps.cache is not None else 0
        return Cost(identity, seconds * scale, 0, size)

    def training(self, step: Step, epochs_done: int, maps_bytes: int) -> Cost:
        device, settings = self.hardware.device, step.settings
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        self.source_for(step)
        (stage, data), setting_up = self._timed(partial(self.set_up, step))
        clock, checkpoint = _Clock(self._now), self.scratch / f"{step.name}.ckpt"
        with quiet_lightning():
            trainer = self._trainer(step, stage, data, clock)
            _, fitting = self._timed(partial(trainer.fit, stage, datamodule=data))
            _, saving = self._timed(
                partial(trainer.save_checkpoint, checkpoint, weights_only=False)
            )
            trainer.limit_val_batches = min(EMBEDDED_BATCHES, len(data.val_dataloader()))
            if trainer.limit_val_batches:
                trainer.validate(stage, datamodule=data, verbose=False)
        stage.to(device).eval()

        each_step, epochs = mean(clock.steps[WARM_UP:]), range(epochs_done, settings.epochs)
        scorings = sum((n + 1) % settings.score_every == 0 or n == epochs[-1] for n in epochs)
        scoring = median(clock.validations or [0]) * len(data.val_dataloader()) + self._ranking(
            stage
        )
        seconds = setting_up + max(
            fitting - each_step * len(clock.steps) - sum(clock.epoch_starts), 0
        )
        each_epoch = min(clock.epoch_starts) + each_step * len(data.train_dataloader()) + saving
        seconds += len(epochs) * each_epoch
        seconds += scorings * scoring
        if type(stage).conclude is not Stage.conclude:
            seconds += self._embedding(data, stage.validation_step) * len(self.table.train)

        on_disk = sum(weights.nbytes for weights in step.leaves.values())
        on_disk += from_first(checkpoint.stat().st_size if rank() == 0 else 0)
        on_device = maps_bytes if step.maps_from and maps_bytes <= room_for_maps(device) else 0
        return Cost(step.key, seconds, self._peak_memory() + on_device, on_disk)

    def final_scores(self, identity: str, test_sets: list[Dataset]) -> Cost:
        stage, config = self.finished(self.job.stage), self.job.evaluation
        each_image = self._embedding(self.image_batches(), lambda b: {"": stage.model(b.inputs)})
        each_image *= 3 if config.mirror else 1
        seconds = 0.0
        for dataset in (each for each in test_sets if not each.lacks_test_set):
            sample, vectors, scale = self._random_embeddings(dataset, stage)
            mirrored = vectors if config.mirror else None
            _, scoring = self._timed(partial(score_dataset, sample, *vectors, config, mirrored))
            seconds += each_image * len(np.union1d(dataset.query.path, dataset.gallery.path))
            seconds += scoring * scale
        on_disk = sum(weights.nbytes for weights in stage.model.state_dict().values())
        return Cost(identity, seconds, self._peak_memory(), on_disk)

    def _trainer(self, step: Step, stage: Stage, data: StageBatches, clock: Callback) -> Trainer:
        """The user's callbacks and loggers stay out, since they may write."""
        controls = replace(self.runner.controls(step), callbacks=[], report=lambda rows: None)
        callbacks = [*stage_callbacks(data, controls)[0], clock]
        arguments = controls.arguments | {"limit_val_batches": 0, "profiler": None}
        trainer = make_trainer(stage, data.device, controls.precision, callbacks, **arguments)
        trainer.fit_loop.max_epochs, trainer.fit_loop.min_epochs = MOST_STEPS + WARM_UP, 0
        return trainer

    @cached_property
    def _decoding(self) -> float:
        """Seconds for each image."""
        return self._timed(lambda: self.pixels)[1] / len(self.sample)

    def _embedding(self, batches: ImageBatches, embed: Callable[[Batch], Any]) -> float:
        """Seconds for each image, in float32."""
        rows = np.arange(
            min(len(self.table.paths), SCORING_BATCH[batches.device.type] * world_size())
        )
        rounds = [partial(batches.results_of, rows, embed, "Timing")] * 2
        return min(self._timed(each)[1] for each in rounds) / len(rows)

    def _ranking(self, stage: Stage) -> float:
        """Seconds to score the test and the validation embeddings."""
        dataset = self.table.dataset
        if dataset.lacks_test_set:
            return 0
        sample, vectors, scale = self._random_embeddings(dataset, stage)
        _, seconds = self._timed(
            partial(score_split, sample, "test", *vectors, self.job.evaluation)
        )
        pairs = len(dataset.query) * len(dataset.gallery)
        return seconds * scale * (1 + len(dataset.val) ** 2 / pairs)

    def _random_embeddings(self, dataset: Dataset, stage: Stage) -> tuple[Dataset, Pair, float]:
        """Some of the queries, embeddings for them and the gallery, and how many more there are."""
        sample = replace(dataset, query=dataset.query[:: -(-len(dataset.query) // SCORED_QUERIES)])
        size, random = self.job.model.image_size, np.random.default_rng(0)
        with torch.device(self.hardware.device):
            width = on_blank_images(stage.model, size).shape[1]
        vehicles = np.unique(np.concatenate([sample.query.vehicle, sample.gallery.vehicle]))
        centres = random.standard_normal((len(vehicles), width), dtype=np.float32)
        query, gallery = (
            centres[vehicles.searchsorted(part.vehicle)]
            + random.standard_normal((len(part), width), dtype=np.float32)
            for part in (sample.query, sample.gallery)
        )
        return sample, (query, gallery), len(dataset.query) / len(sample.query)

    def _peak_memory(self) -> int:
        if self.hardware.device.type == "cuda":
            return torch.cuda.max_memory_reserved(self.hardware.device)
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    def _timed(self, work: Callable[[], T]) -> tuple[T, float]:
        started = self._now()
        return work(), self._now() - started

    def _now(self) -> float:
        if self.hardware.device.type == "cuda":
            torch.cuda.synchronize(self.hardware.device)
        return time.perf_counter()


class _Repeated:
    """A source of a few rows that stands for one of many."""

    def __init__(self, source: Source, rows: int) -> None:
        self.source, self.rows = source, rows

    def fetch(self, rows: Rows, mirrored: Flags) -> NDArray[Any]:
        return self.source.fetch(rows % self.rows, mirrored)

    def prepare(self, fetched: Tensor, mirrored: Tensor) -> Tensor:
        return self.source.prepare(fetched, mirrored)


class _Clock(Callback):
    """Times each batch with its loading, and stops training once it has seen enough."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.now, self.last = now, 0.0
        self.steps: list[float] = []
        self.epoch_starts: list[float] = []  # in which a stage may embed the whole training set
        self.validations: list[float] = []

    def on_train_start(self, *_: Any) -> None:
        self.last = self.now()

    def on_validation_start(self, *_: Any) -> None:
        self.last = self.now()

    def on_train_epoch_start(self, *_: Any) -> None:
        self.epoch_starts.append(self._lap())

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.steps.append(self._lap())
        timed = self.steps[WARM_UP:]
        is_enough = len(timed) >= FEWEST_STEPS and sum(timed) > ENOUGH_SECONDS
        trainer.should_stop = from_first(is_enough or len(timed) >= MOST_STEPS)

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        self.validations.append(self._lap())

    def _lap(self) -> float:
        started, self.last = self.last, self.now()
        return self.last - started
