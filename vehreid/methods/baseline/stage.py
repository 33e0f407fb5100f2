"""The baseline, trained in one stage."""

from collections.abc import Mapping

from torch import Tensor, nn

from vehreid import Batch, Stage, classification_loss, triplet_loss
from vehreid.methods.baseline.architecture import BaselineConfig
from vehreid.methods.baseline.network import BaselineModel
from vehreid.methods.baseline.settings import BaselineSettings


class BaselineStage(Stage):
    extendable = True

    model: BaselineModel
    settings: BaselineSettings

    def build(self, architecture: BaselineConfig, classes: Mapping[str, int]) -> None:
        self.model = BaselineModel(architecture)
        self.classifier = nn.Linear(self.model.features, classes["vehicle"], bias=False)
        nn.init.normal_(self.classifier.weight, std=0.001)

    def training_step(self, batch: Batch) -> Tensor:
        settings, vehicles = self.settings, batch.labels["vehicle"]
        pooled = self.model.pool(self.model.backbone(batch.inputs))  # (B, C)
        embeddings = self.model.neck(pooled)
        logits = self.classifier(embeddings)

        # The triplet loss acts before the neck, and the identity loss after it.
        triplet = triplet_loss(pooled, vehicles, settings.margin)
        identity = classification_loss(logits, vehicles, settings.label_smoothing)
        self.log_losses(identity=identity, triplet=triplet)
        self.log_accuracies({"vehicle": logits}, batch)
        return (
            settings.identity_weight * identity
            + settings.triplet_weight * triplet
            + self.further_losses(embeddings, batch)
        )
