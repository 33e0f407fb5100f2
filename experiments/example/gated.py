"""A method in two stages: learn what vehicles look like, then learn where to look."""

from collections.abc import Mapping

from pydantic import PositiveFloat
from torch import Tensor, nn

import vehreid
from vehreid.methods.baseline.architecture import BaselineConfig


class GatedModel(vehreid.Embedder):
    """A backbone's map, averaged with weights that a gate chooses."""

    def __init__(self, config: BaselineConfig) -> None:
        super().__init__()
        self.backbone = vehreid.Backbone(config.backbone, config.image_size)
        self.gate = nn.Conv2d(self.backbone.channels, 1, kernel_size=1, bias=False)
        nn.init.zeros_(self.gate.weight)  # at first, every cell counts the same
        self.neck = nn.BatchNorm1d(self.backbone.channels)

    def describe(self, maps: Tensor) -> Tensor:
        weights = self.gate(maps).flatten(2).softmax(dim=2)  # (B, 1, cells)
        return self.neck((maps.flatten(2) * weights).sum(dim=2))

    def trunk(self) -> nn.Module:
        return self.backbone

    def embed_maps(self, maps: Tensor) -> Tensor:
        return vehreid.unit(self.describe(maps))


class WarmStage(vehreid.Stage):
    """The backbone learns to tell the training vehicles apart."""

    frozen = ("gate",)
    model: GatedModel

    def build(self, architecture: BaselineConfig, classes: Mapping[str, int]) -> None:
        self.model = GatedModel(architecture)
        self.classifier = nn.Linear(self.model.backbone.channels, classes["vehicle"])

    def training_step(self, batch: vehreid.Batch) -> Tensor:
        features = self.model.describe(self.model.backbone(batch.inputs))
        loss = vehreid.classification_loss(self.classifier(features), batch.labels["vehicle"])
        return loss + self.further_losses(features, batch)


class GateSettings(vehreid.StageSettings):
    margin: PositiveFloat


class GateStage(vehreid.Stage):
    """The gate learns on the frozen backbone's maps, which are computed only once."""

    needs = ("warm",)
    frozen = ("backbone",)
    reads = "maps"
    model: GatedModel
    settings: GateSettings

    def build(self, architecture: BaselineConfig, classes: Mapping[str, int]) -> None:
        self.model = GatedModel(architecture)

    def training_step(self, batch: vehreid.Batch) -> Tensor:
        features, vehicles = self.model.describe(batch.inputs), batch.labels["vehicle"]
        triplet = vehreid.triplet_loss(vehreid.unit(features), vehicles, self.settings.margin)
        self.log_losses(triplet=triplet)
        return triplet + self.further_losses(features, batch)
