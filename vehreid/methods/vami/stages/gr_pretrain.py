"""VAMI, stage 3: G_r and D learn attributes from real views of one vehicle."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from vehreid.methods.vami.networks.real_views import RealViewsModel
from vehreid.models.architecture import VamiConfig
from vehreid.models.heads import AttributeHeads
from vehreid.training.settings import StageSettings
from vehreid.training.stage import Batch, Stage


class GrPretrainStage(Stage[StageSettings]):
    name = "gr_pretrain"
    needs = ("fnet",)
    frozen = ("fnet",)
    reads = "maps and real views"
    ignores: ClassVar[dict[str, Any]] = {"attention": True, "generator": {"dropout", "pointwise"}}

    model: RealViewsModel

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        assert architecture.discriminator
        self.model = RealViewsModel(architecture)
        self.heads = AttributeHeads(architecture.discriminator.features, classes)

    def training_step(self, batch: Batch) -> Tensor:
        real = self.model.real_generator(batch.real_views)
        logits = self.heads(self.model.discriminator(real, batch.inputs))
        loss = self.attribute_loss(logits, batch)
        self.log_means(loss=loss)
        self.log_accuracies(logits, batch)
        return loss

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        return {"embedding": self.model.embed_maps(batch.inputs)}
