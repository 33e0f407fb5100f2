"""Putting a stage together with its weights and its batches. All of this can change a result."""

from functools import cached_property

import torch

from vehreid.fingerprint import digest
from vehreid.models.embedder import on_blank_images
from vehreid.training.callbacks.resuming import seed_generators
from vehreid.training.chain.link import Weights, weights_digest
from vehreid.training.chain.step import Step
from vehreid.training.compiling import compile_networks, worth_compiling
from vehreid.training.job import Job
from vehreid.training.launch.hardware import Hardware
from vehreid.training.loading.datamodule import ImageBatches, StageBatches
from vehreid.training.loading.sources import Maps, Pixels, Source
from vehreid.training.loading.table import ImageTable
from vehreid.training.stage.base import Stage


class Assembly:
    def __init__(self, job: Job, steps: list[Step], table: ImageTable, hardware: Hardware) -> None:
        self.job, self.table, self.hardware = job, table, hardware
        self.steps = {step.name: step for step in steps}
        self.weights: dict[str, Weights] = {}  # what each finished stage left
        self._maps: dict[str, Maps] = {}

    def set_up(self, step: Step) -> tuple[Stage, StageBatches]:
        """A stage and its batches, before its first step."""
        source = self.source_for(step)
        seed = int(digest(self.job.seed, step.name), 16)
        seed_generators(seed)
        stage = self._build(step, step.outside_weights)
        data = StageBatches(self.table, source, self.hardware.device, stage, step.batch, seed)
        steps = step.settings.epochs * len(data.train_dataloader())
        if worth_compiling(self.job.trainer.compile, self.hardware.device, steps):
            compile_networks(stage)
        return stage, data

    def finished(self, name: str) -> Stage:
        """A stage's networks as it left them, ready to embed."""
        stage = self._build(self.steps[name], self.weights[name])
        return stage.to(self.hardware.device).eval()

    def label_missing_viewpoints(self, name: str) -> list[str]:
        """Let a finished stage's model label the training images that have no viewpoint."""
        rows, model = self.table.lacking_viewpoint, self.finished(name).model
        found = self.image_batches().collect(
            rows, lambda batch: {"view": model.view_logits(batch.inputs).argmax(dim=1)}, "Labelling"
        )
        self.table = self.table.with_viewpoints(rows, found["view"].numpy())
        return [self.table.view_names[view] for view in found["view"]]

    def image_batches(self) -> ImageBatches:
        return ImageBatches(self.table, self.pixels, self.hardware.device)

    @cached_property
    def pixels(self) -> Pixels:
        return Pixels(self.table.paths, self.job.model.image_size, self.job.cache_dir)

    def source_for(self, step: Step) -> Source:
        if step.maps_from is None:
            return self.pixels
        if step.maps_from not in self._maps:
            self._maps = {step.maps_from: self._cache_maps(step, self.steps[step.maps_from])}
        return self._maps[step.maps_from]

    def _cache_maps(self, step: Step, source: Step) -> Maps:
        seed_generators(int(digest(self.job.seed, step.name), 16))  # in case nothing trained it
        trunk = self._build(step, step.outside_weights).model.trunk()
        shape = on_blank_images(trunk, self.job.model.image_size).shape[1:]
        key = digest(self.pixels.key, source.key, weights_digest(trunk.state_dict()))
        file, device = self.job.cache_dir / "arrays" / f"maps-{key}.bin", self.hardware.device
        return Maps(self.pixels, trunk.to(device).eval(), shape, device, file)

    def _build(self, step: Step, weights: Weights) -> Stage:
        stage = step.stage(step.name, self.job.model, step.settings, self.table.classes)
        stage.sightings = self.table.sightings
        stage.inherit({k: v for name in step.ancestors for k, v in self.weights[name].items()})
        stage.load_weights(weights)
        return stage.to(memory_format=torch.channels_last)
