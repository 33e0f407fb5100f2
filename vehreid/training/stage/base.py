"""The base of every training stage, the built-in ones and the user's."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import torch
from numpy.typing import ArrayLike
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

from vehreid.data.sightings import Sightings
from vehreid.errors import InputError
from vehreid.fingerprint import incidental
from vehreid.models.architecture import Architecture
from vehreid.models.embedder import Embedder, on_blank_images
from vehreid.training.stage.batch import Batch, Collect
from vehreid.training.stage.further_losses import FurtherLosses
from vehreid.training.stage.means import Means
from vehreid.training.stage.optimizers import Group, make_optimizer
from vehreid.training.stage.settings import PixelStageSettings, StageSettings

Weights = dict[str, Tensor]
_OWN_PARTS = "model", "means", "_further_losses"


class Stage(LightningModule):
    """Write `build` and `training_step`. Annotate `settings` to give the stage more of them.

    Networks pass from stage to stage by their attribute names, in `model` or in the stage itself.
    A stage trains all its networks but the `frozen`, which stay bit-identical, buffers too.
    """

    needs: ClassVar[tuple[str, ...]] = ()  # the stages whose networks it starts from
    frozen: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[Literal["images", "maps"]] = "images"  # maps are the frozen trunk's, cached
    reads_real_views: ClassVar[bool] = False
    # If not, training images need no vehicle id. Its "vehicles" are tracks, or `regroup`'s groups.
    reads_identities: ClassVar[bool] = True
    # The networks that `start_from` may take from the model file of another method.
    borrows: ClassVar[tuple[str, ...]] = ()
    picks_epoch: ClassVar[bool] = True  # by validation mAP, where there is one
    # The parts of the architecture that cannot change its result, so that sweeps can share it.
    ignores: ClassVar[dict[str, Any]] = {}
    # The parts of the architecture without which it has nothing to train.
    trains: ClassVar[tuple[str, ...]] = ()
    # Its steps never look at the number of epochs. A subclass must say so for itself.
    extendable: ClassVar[bool] = False

    model: Embedder
    settings: StageSettings
    sightings: Sightings  # of the training images, by `batch.rows`; there once training starts

    def __init__(
        self, name: str, architecture: Any, settings: Any, classes: Mapping[str, int]
    ) -> None:
        """`classes` counts the classes of each attribute that has labels."""
        super().__init__()
        self.name, self.settings = name, settings
        self.fuses_optimizers = True
        self.batches_per_step, self.has_descended = 1, False  # for `descend`
        self._inherited: set[str] = set()
        self.build(architecture, classes)
        self._require_sound_names()
        self.means = Means((*classes, "viewpoint"))
        has_classes = self.reads_identities and not self.regroups()
        sizes = {"num_classes": classes["vehicle"]} if has_classes else {}
        if settings.losses:
            sizes["embedding_size"] = on_blank_images(self.model, architecture.image_size).shape[1]
        self._further_losses = FurtherLosses(settings.losses, name, **sizes)
        for key, weights in self.named_parameters():
            if network_of(key) in self.frozen:
                weights.requires_grad_(False)
        self.train()

    # What a subclass writes

    def build(self, architecture: Any, classes: Mapping[str, int]) -> None:
        """Create `model`, and whatever else training needs."""
        raise NotImplementedError(f"{type(self).__name__} has no `build`.")

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        """Each image's "embedding". Any other value for each image is averaged and logged."""
        embed = self.model.embed_maps if self.reads == "maps" else self.model
        return {"embedding": embed(batch.inputs)}

    def configure_optimizers(self) -> Any:
        return self.optimizer_for(self)

    def regroup(self, over_training_set: Collect) -> ArrayLike:
        """Optional: number the training images by the vehicles that they are taken to show.

        Called before each epoch, on every rank, in eval mode. That epoch's batches are drawn from
        these groups, which are their `labels["vehicle"]`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no `regroup`.")

    @incidental
    def require_trainable(self, sightings: Sightings) -> None:
        """Raise an `InputError`, before any work, if the training images lack what it needs."""

    def conclude(self, over_training_set: Collect) -> None:
        """Derive what later stages need from the chosen weights. Called on every rank."""

    @classmethod
    @incidental
    def for_model(cls, architecture: Architecture) -> type["Stage"]:
        """The class that trains this variant of the model."""
        return cls

    # What its steps call

    def further_losses(self, embeddings: Tensor, batch: Batch) -> Tensor | float:
        """The weighted sum of `settings.losses`, each of which is logged."""
        if not self.settings.losses:
            return 0.0
        losses = self._further_losses(embeddings, batch.labels["vehicle"])
        self.means.note(losses, are_losses=True)
        return sum(self.settings.losses[name].weight * loss for name, loss in losses.items())

    def optimizer_for(self, *networks: nn.Module, with_losses: bool = False) -> Optimizer:
        """The settings' optimiser, with a rate of its own for whatever is named `backbone`."""
        chosen = nn.ModuleList([*networks, *[self._further_losses] * with_losses])
        names = {weights: f".{name}" for name, weights in self.named_parameters()}
        trained = [weights for weights in chosen.parameters() if weights.requires_grad]
        groups: list[Group] = []
        if isinstance(self.settings, PixelStageSettings):
            of_backbone = [weights for weights in trained if ".backbone." in names[weights]]
            trained = [weights for weights in trained if ".backbone." not in names[weights]]
            groups.append((of_backbone, self.settings.backbone_lr))
        groups.append((trained, self.settings.lr))
        return make_optimizer(groups, self.settings, self.name, self.fuses_optimizers)

    def descend(self, optimizer: Any, loss: Tensor) -> None:
        """Under manual optimisation: the backward pass, and a step when one is due."""
        self.has_descended, batches = True, self.batches_per_step
        self.manual_backward(loss / batches if batches > 1 else loss)
        if batches == 1 or self._ends_accumulation():
            optimizer.step()
            optimizer.zero_grad()
            # Autocast keeps its low-precision copies of the weights until the whole step ends.
            torch.clear_autocast_cache()

    @incidental
    def log_losses(self, **losses: Tensor) -> None:
        """Parts of the loss: each becomes `train_NAME`. What the step returns is `train_loss`."""
        taken = self.settings.losses  # the user's names come first
        renamed = {f"{self.name}_{k}" if k in taken else k: v for k, v in losses.items()}
        self.means.note(renamed, are_losses=True)

    @incidental
    def log_means(self, **values: Tensor | float) -> None:
        """Anything else to follow, as `train_NAME`. Neither call waits for the GPU."""
        self.means.note(values)

    @incidental
    def log_accuracies(self, logits: Mapping[str, Tensor], batch: Batch) -> None:
        self.means.note_predictions(logits, batch.labels)

    # What the framework calls

    @classmethod
    def settings_class(cls) -> type[StageSettings]:
        """As annotated, or else the common ones for what the stage reads."""
        for level in cls.__mro__[: cls.__mro__.index(Stage)]:
            if "settings" in inspect.get_annotations(level):
                return inspect.get_annotations(level, eval_str=True)["settings"]
        return PixelStageSettings if cls.reads == "images" else StageSettings

    @classmethod
    def regroups(cls) -> bool:
        return cls.regroup is not Stage.regroup

    def networks(self) -> dict[str, nn.Module]:
        """The model's parts, and those that only training uses, by their names in the chain."""
        own = {name: child for name, child in self.named_children() if name not in _OWN_PARTS}
        return dict(self.model.named_children()) | own

    def weights(self) -> Weights:
        """Of all networks, by their names in the chain. These are not copies."""
        return {_in_chain(key): value for key, value in self._chain_state().items()}

    def trained_weights(self) -> Weights:
        """A copy of what this stage adds to the chain."""
        unchanged = self._inherited.intersection(self.frozen)
        return {
            key: value.to("cpu", copy=True)
            for key, value in self.weights().items()
            if network_of(key) not in unchanged
        }

    def inherit(self, weights: Weights) -> None:
        """Start from what earlier stages left."""
        self._inherited = set(map(network_of, weights))
        self.load_weights(weights)

    def load_weights(self, weights: Weights) -> None:
        """Those of `weights` that are for this stage's networks."""
        own = {k: weights[_in_chain(k)] for k in self._chain_state() if _in_chain(k) in weights}
        self.load_state_dict(own, strict=False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name, network in self.networks().items():
            if name in self.frozen:
                network.eval()
        return self

    @incidental
    def require_settings_used(self) -> None:
        """After a step. A user's step may not call what a setting needs it to."""
        step = f"the training_step of {type(self).__name__} does not call"
        if self.settings.losses and not self._further_losses.called:
            raise InputError(f"stages.{self.name}.losses is set, but {step} further_losses.")
        if self.batches_per_step > 1 and not self.has_descended:
            raise InputError(f"trainer.accumulate_grad_batches is set, but {step} descend.")

    def _ends_accumulation(self) -> bool:
        done = self.trainer.fit_loop.epoch_loop.batch_idx + 1
        return done % self.batches_per_step == 0 or self.trainer.is_last_batch

    def _chain_state(self) -> Weights:
        state = self.state_dict()
        return {key: value for key, value in state.items() if not key.startswith("_further_losses")}

    @incidental
    def _require_sound_names(self) -> None:
        title = type(self).__name__
        if not isinstance(getattr(self, "model", None), Embedder):
            raise InputError(f"{title}.build must set self.model to a vehreid.Embedder.")
        if taken := dict(self.model.named_children()).keys() & dict(self.named_children()):
            raise InputError(f"Rename {min(taken)} in the model of {title}: the stage has one too.")
        for name in self.frozen:
            if not hasattr(self, name) and not hasattr(self.model, name):
                known = ", ".join(self.networks())
                raise InputError(f"{title}.frozen names {name}, but its networks are {known}.")


def network_of(key: str) -> str:
    """The network that a weight belongs to."""
    return _in_chain(key).partition(".")[0]


def _in_chain(key: str) -> str:
    return key.removeprefix("model.")
