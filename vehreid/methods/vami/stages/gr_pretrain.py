"""VAMI, stage 3: G_r and D learn attributes from real views of one vehicle."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.real_views import RealViewsModel
from vehreid.methods.vami.settings import GrPretrainSettings
from vehreid.models.heads import AttributeHeads, attribute_loss
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch


class GrPretrainStage(Stage):
    needs = ("fnet",)
    frozen = ("fnet",)
    reads = "maps"
    reads_real_views = True
    ignores: ClassVar[dict[str, Any]] = {"attention": True, "generator": {"dropout", "pointwise"}}
    trains = ("discriminator",)
    extendable = True

    model: RealViewsModel
    settings: GrPretrainSettings

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        assert architecture.discriminator
        self.model = RealViewsModel(architecture)
        self.heads = AttributeHeads(architecture.discriminator.features, classes)

    def training_step(self, batch: Batch) -> Tensor:
        real = self.model.real_generator(batch.real_views)
        features = self.model.discriminator(real, batch.inputs)
        logits = self.heads(features)
        self.log_accuracies(logits, batch)
        return attribute_loss(logits, batch.labels) + self.further_losses(features, batch)
