"""What the six stages have in common."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, cast

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from vehreid.distributed import whole_batch
from vehreid.models.embedder import Embedder
from vehreid.models.heads import classification_loss
from vehreid.training.accuracy import Accuracy
from vehreid.training.settings import PixelStageSettings, StageSettings

Settings = TypeVar("Settings", bound=StageSettings)
Weights = dict[str, Tensor]


@dataclass
class Batch:
    """One rank's share of a batch."""

    inputs: Tensor  # images, (B, 3, H, W), or their Conv4 maps, (B, C, h, w)
    labels: dict[str, Tensor]  # each (B,), UNKNOWN where not known
    rows: Tensor  # (B,), in the table of images
    real_views: Tensor | None = None  # (B, V * C, h, w): the same vehicle from every viewpoint


# Applies a function to every batch of a split and returns the results in row order.
Collect = Callable[[Callable[[Batch], dict[str, Tensor]]], dict[str, Tensor]]


class Stage(LightningModule, Generic[Settings]):
    """A stage trains all its networks but the `frozen`, which stay bit-identical, buffers too."""

    name: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()  # the stages whose networks it starts from
    frozen: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[Literal["images", "maps", "maps and real views"]]
    picks_epoch: ClassVar[bool] = True  # by validation mAP, where there is one
    # The parts of the architecture that cannot change its result, so that sweeps can share it.
    ignores: ClassVar[dict[str, Any]] = {}

    model: Embedder

    def __init__(self, architecture: Any, settings: Settings, classes: Mapping[str, int]) -> None:
        """`classes` counts the classes of each attribute that has labels."""
        super().__init__()
        self.settings = settings
        self.build(architecture, classes)
        self.accuracies = nn.ModuleDict(
            {f"{name}_accuracy": Accuracy() for name in (*classes, "viewpoint")}
        )
        self.noted: defaultdict[str, list[Tensor]] = defaultdict(list)
        self.requires_grad_(False)
        for network in self.trained_networks().values():
            network.requires_grad_(True)
        self.train()

    def build(self, architecture: Any, classes: Mapping[str, int]) -> None:
        """Create `model`, and whatever else training needs."""
        raise NotImplementedError

    @classmethod
    def pretrained(cls, architecture: Any) -> Weights:
        """Weights from outside the chain."""
        return {}

    def conclude(self, over_training_set: Collect) -> None:
        """Derive what later stages need from the chosen weights. Called on every rank."""

    def networks(self) -> dict[str, nn.Module]:
        """The model's parts, and those that only training uses, by their names in the chain."""
        children = dict(self.model.named_children()) | dict(self.named_children())
        return {
            name: child for name, child in children.items() if name not in ("model", "accuracies")
        }

    def trained_networks(self) -> dict[str, nn.Module]:
        return {
            name: network for name, network in self.networks().items() if name not in self.frozen
        }

    def trained_weights(self) -> Weights:
        """A copy of what this stage adds to the chain."""
        state = nn.ModuleDict(self.trained_networks()).state_dict()
        return {key: value.to("cpu", copy=True) for key, value in state.items()}

    def load_networks(self, weights: Weights) -> None:
        """Load those of `weights` that are for this stage's networks. Frozen ones must be there."""
        networks = nn.ModuleDict(self.networks())
        own = {key: value for key, value in weights.items() if key.partition(".")[0] in networks}
        missing, unexpected = networks.load_state_dict(own, strict=False)
        if odd := unexpected + [key for key in missing if key.partition(".")[0] in self.frozen]:
            raise RuntimeError(f"The weights do not fit the {self.name} stage, as at {odd[0]}.")

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        self.training = self.model.training = mode
        for network in self.trained_networks().values():
            network.train(mode)
        return self

    def adam(self, *groups: tuple[Iterable[nn.Parameter], float]) -> torch.optim.Adam:
        """An optimiser for (parameters, peak learning rate) groups."""
        return torch.optim.Adam(
            [{"params": list(parameters), "peak_lr": lr} for parameters, lr in groups],
            betas=(self.settings.beta1, 0.999),
            weight_decay=self.settings.weight_decay,
            fused=True,
        )

    def configure_optimizers(self) -> Any:
        trained = {name: p for name, p in self.named_parameters() if p.requires_grad}
        of_backbone = [name for name in trained if ".backbone." in name]
        groups = []
        if of_backbone and isinstance(self.settings, PixelStageSettings):
            groups.append(([trained.pop(name) for name in of_backbone], self.settings.backbone_lr))
        return self.adam(*groups, (trained.values(), self.settings.lr))

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        # A function of progress alone: no scheduler state to resume, and none to step by hand.
        epochs_done = self.current_epoch + (batch_idx + 0.5) / self.trainer.num_training_batches
        factor = lr_factor(self.settings, epochs_done / self.settings.epochs)
        for optimizer in self.trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * factor

    def attribute_loss(
        self, logits: Mapping[str, Tensor], batch: Batch, smoothing: float = 0.0
    ) -> Tensor:
        losses = [
            classification_loss(logits[name], batch.labels[name], smoothing) for name in logits
        ]
        return torch.stack(losses).sum()

    def log_means(self, **values: Tensor) -> None:
        """Note values for `epoch_means`. Lightning's `log` costs as much as a small network."""
        for name, value in values.items():
            self.noted[name].append(value.detach())

    def log_accuracies(self, logits: Mapping[str, Tensor], batch: Batch) -> None:
        for name in logits:
            accuracy = cast(Accuracy, self.accuracies[f"{name}_accuracy"])
            accuracy.update(logits[name].detach(), batch.labels[name])

    def epoch_means(self) -> dict[str, float]:
        """What was logged since the last call, averaged over the steps and the ranks."""
        means = {name: whole_batch(torch.stack(self.noted[name])).mean() for name in self.noted}
        self.noted.clear()
        for name, accuracy in self.accuracies.items():
            if isinstance(accuracy, Accuracy) and accuracy.update_called:
                means[name] = accuracy.compute()
                accuracy.reset()
        return {f"train_{name}": mean.item() for name, mean in means.items()}


def lr_factor(settings: StageSettings, progress: float) -> float:
    """The share of the peak learning rate when `progress` of the stage is done."""
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "cosine":
        return (1 + math.cos(math.pi * (progress - settings.warmup) / (1 - settings.warmup))) / 2
    return 0.1 if settings.schedule == "step" and progress >= 2 / 3 else 1.0
