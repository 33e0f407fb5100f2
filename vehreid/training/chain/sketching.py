"""Building a stage once before any work, to refuse what would fail later, perhaps days later."""

import inspect
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from vehreid.components import is_ours, targets_in
from vehreid.errors import InputError
from vehreid.inference.restoring import build, layout
from vehreid.models.catalogue import kind_of
from vehreid.models.embedder import on_blank_images
from vehreid.training.callbacks.own import require_fair_monitor
from vehreid.training.chain.link import Weights
from vehreid.training.chain.step import Step
from vehreid.training.job import Job
from vehreid.training.loading.augment import augment_each, own_augmentation
from vehreid.training.loading.table import ImageTable
from vehreid.training.stage.base import Stage, network_of
from vehreid.training.stage.optimizers import make_optimizer, make_scheduler
from vehreid.training.stage.settings import PixelStageSettings

_OF_PIXELS = "shift", "tilt", "jitter", "cast", "erase", "augmentation"


class Sketch:
    def __init__(
        self, name: str, kind: type[Stage], job: Job, table: ImageTable, earlier: Sequence[Step]
    ) -> None:
        self.name, self.kind, self.job, self.table = name, kind, job, table
        self.settings, self.title = job.stages[name], kind.__name__
        named = targets_in([self.settings.model_dump(), job.model.model_dump()])
        self.has_users_code = not all(map(is_ours, named))
        self._require_its_model()
        self.stage = self._build(seed=0)
        self.stage.require_trainable(table.sightings)

        inherited = {key: value for step in earlier for key, value in step.leaves.items()}
        self._require_fitting(inherited)
        unchanged = set(map(network_of, inherited)).intersection(kind.frozen)
        self.leaves = {
            key: value.to("meta")
            for key, value in self.stage.weights().items()
            if network_of(key) not in unchanged
        }
        self.maps_from = self._source_of_maps(earlier) if kind.reads == "maps" else None
        self._require_viewpoints(earlier)
        self.weights_from_code: Weights = {}
        if self.has_users_code:
            self._try_users_parts()
            self._require_model_file()
            # What two seeds agree on is not random: the user's code may have read it from a file.
            first, second = self.stage.state_dict(), self._build(seed=1).state_dict()
            self.weights_from_code = {
                key: value.clone()
                for key, value in first.items()
                if torch.equal(value, second[key])
            }

    def _build(self, seed: int) -> Stage:
        # Our own networks can be built without memory, which costs nothing.
        with (
            torch.random.fork_rng(devices=[]),
            nullcontext() if self.has_users_code else torch.device("meta"),
        ):
            torch.default_generator.manual_seed(seed)
            return self.kind(self.name, self.job.model, self.settings, self.table.classes)

    def _require_its_model(self) -> None:
        _, architecture, *_ = inspect.signature(self.kind.build).parameters.values()
        wanted: Any = architecture.annotation
        is_class = isinstance(wanted, type) and wanted not in (Any, architecture.empty)
        if is_class and not isinstance(self.job.model, wanted):
            raise InputError(
                f"{self.title} does not train model={self.job.model.name}: it needs the settings "
                f"of {wanted.__name__}. Choose the stage that it builds on with stage=."
            )

    def _require_fitting(self, inherited: Weights) -> None:
        own = self.stage.weights()
        shared = set(map(network_of, own))
        given = layout(
            {key: value for key, value in inherited.items() if network_of(key) in shared}
        )
        if odd := given - layout(own):
            raise InputError(
                f"The {self.name} stage takes over {network_of(min(odd)[0])} from an earlier "
                f"stage, but builds it differently, as at {min(odd)[0]}. Give it another name."
            )

    def _source_of_maps(self, earlier: Sequence[Step]) -> str:
        try:
            trunk = self.stage.model.trunk()
        except NotImplementedError as error:
            raise InputError(f"{self.title} reads maps, but {error}") from None
        parts = {module: key for key, module in self.stage.model.named_modules()}
        network = network_of(parts.get(trunk, ""))
        if network not in self.kind.frozen:
            raise InputError(f"{self.title} reads maps, so its model's trunk must be `frozen`.")
        if isinstance(self.settings, PixelStageSettings):
            for key in _OF_PIXELS:
                if getattr(self.settings, key):
                    raise InputError(f"stages.{self.name}.{key} needs a stage that reads images.")
        sources = [step.name for step in earlier if network in map(network_of, step.leaves)]
        return [self.name, *sources][-1]

    def _require_viewpoints(self, earlier: Sequence[Step]) -> None:
        lacking = len(self.table.lacking_viewpoint)
        labelled_by_then = any(step.predicts_viewpoints for step in earlier)
        if self.kind.reads_real_views and lacking and not labelled_by_then:
            raise InputError(
                f"{self.title} reads real views, but {lacking:,} training images have no viewpoint."
            )

    def _try_users_parts(self) -> None:
        group = [nn.Parameter(torch.zeros(2, 2))], self.settings.lr
        optimizer = make_optimizer([group], self.settings, self.name, fused=False)
        if self.settings.scheduler:
            scheduler = make_scheduler(optimizer, self.settings, self.name, steps_per_epoch=100)
            monitor, setting = self.settings.scheduler.monitor, f"stages.{self.name}.scheduler"
            if isinstance(scheduler, ReduceLROnPlateau):
                require_fair_monitor(setting, monitor, validates=len(self.table.val) > 0)
        if transform := own_augmentation(self.settings, self.name):
            augment_each(torch.full((1, 3, *self.job.model.image_size), 0.5), transform)

    def _require_model_file(self) -> None:
        """That the model can be rebuilt from its file, and embeds as scoring expects."""
        model, architecture = self.stage.model, self.job.model
        name = type(model).__name__
        try:
            rebuilt = build(kind_of(type(model), architecture), architecture)
        except (InputError, TypeError) as error:
            raise InputError(
                f"A model file could not be opened, since {name} is not a class at the top of a "
                f"module that is built from the architecture alone: {error}"
            ) from error
        if odd := layout(rebuilt.state_dict()) ^ layout(model.state_dict()):
            raise InputError(
                f"A model file could not be opened, since {self.title} changes its {name} after "
                f"building it, as at {min(odd)[0]}. Make that change in a subclass of {name}."
            )
        vectors = on_blank_images(model, architecture.image_size)
        lengths = vectors.norm(dim=1) if vectors.ndim == 2 else torch.tensor([2.0])
        if lengths.max() > 1.01 or 1e-6 < lengths.min() < 0.99:
            raise InputError(
                f"{name} must return one unit vector for each image: see vehreid.unit."
            )
