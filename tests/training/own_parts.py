"""Parts as a user would write them."""

import random
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import Callback
from torch import nn

import vehreid
from vehreid.methods.baseline.architecture import BaselineConfig
from vehreid.methods.baseline.network import BaselineModel
from vehreid.methods.baseline.settings import BaselineSettings
from vehreid.methods.baseline.stage import BaselineStage

HERE = __name__


class MeanLabel(nn.Module):
    """Its value tells which labels it was given."""

    def __init__(self, scale: float = 1.0):
        super().__init__()
        self.scale = scale

    def forward(self, embeddings, labels):
        return self.scale * len(labels) + 0 * embeddings.sum()


class Spread(nn.Module):
    def forward(self, embeddings, labels):
        return embeddings[:, 0].std()


class PerImage(nn.Module):
    def forward(self, embeddings, labels):
        return embeddings.sum(dim=1)


class Net(nn.Sequential):
    def __init__(self, width: int = 8, weights: str | None = None):
        super().__init__(nn.Conv2d(3, width, 3, stride=2), nn.BatchNorm2d(width), nn.ReLU())
        if weights:
            self[0].bias.data.fill_(float(Path(weights).read_text()))


class SignMomentum(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    def step(self, closure):
        closure()
        for group in self.param_groups:
            for weights in (each for each in group["params"] if each.grad is not None):
                speed = self.state[weights].setdefault("speed", torch.zeros_like(weights))
                weights.data -= group["lr"] * speed.lerp_(weights.grad, 0.1).sign()


class Halving(torch.optim.lr_scheduler.LRScheduler):
    def get_lr(self):
        return [rate * np.float64(0.5) ** self.last_epoch for rate in self.base_lrs]


class Noise:
    def __call__(self, image):
        return image * random.uniform(0.9, 1) + 0.01 * np.random.rand() * torch.randn_like(image)


@vehreid.incidental
class FailsOnce(Callback):
    """Stops the job in its third epoch, if the file is there."""

    def __init__(self, file: str):
        self.file = Path(file)

    def on_train_epoch_start(self, trainer, stage):
        if trainer.current_epoch == 2 and self.file.exists():
            self.file.unlink()
            raise OSError("stopped")


class WarmerSettings(BaselineSettings):
    temperature: float = 1.0


class Warmer(BaselineStage):
    settings: WarmerSettings

    def training_step(self, batch):
        self.log("temperature", self.settings.temperature)
        return super().training_step(batch) / self.settings.temperature


class Probe(BaselineStage):
    frozen = ("backbone",)


class Direct(vehreid.Stage):
    """With a parameter that belongs to no network, and no call of `further_losses`."""

    def build(self, architecture, classes):
        self.model = BaselineModel(architecture)
        self.margin = nn.Parameter(torch.ones(()))

    def training_step(self, batch):
        return self.margin * vehreid.triplet_loss(
            self.model(batch.inputs), batch.labels["vehicle"], 1
        )


class WideConfig(BaselineConfig):
    width: int


class WideModel(BaselineModel):
    def __init__(self, config):
        super().__init__(config)
        self.widen = nn.Linear(self.features, config.width)

    def embed_maps(self, maps):
        return vehreid.unit(self.widen(self.pool(maps)))


class Wide(Direct):
    def build(self, architecture: WideConfig, classes):
        super().build(architecture, classes)
        self.model = WideModel(architecture)


class Patching(Direct):
    def build(self, architecture, classes):
        super().build(architecture, classes)
        self.model.extra = nn.Linear(1, 1)


class RawModel(BaselineModel):
    def forward(self, images):
        return 3 * super().forward(images)


class Raw(Direct):
    def build(self, architecture, classes):
        self.model = RawModel(architecture)


class Misspelt(Direct):
    frozen = ("bakbone",)


class Unfrozen(Direct):
    reads = "maps"


class Circular(Direct):
    needs = ("baseline",)
