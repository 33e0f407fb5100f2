"""VAMI, stage 1: F-Net learns attributes and viewpoints."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.centres import central_features
from vehreid.methods.vami.networks.fnet import SingleViewModel
from vehreid.methods.vami.networks.pair_loss import pair_loss
from vehreid.methods.vami.settings import FNetSettings
from vehreid.models.embedder import unit
from vehreid.models.heads import AttributeHeads, attribute_loss
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch, Collect
from vehreid.viewpoints import UNKNOWN


class FNetStage(Stage):
    ignores: ClassVar[dict[str, Any]] = {
        "attention": True,
        "generator": True,
        "discriminator": True,
    }
    extendable = True

    model: SingleViewModel
    settings: FNetSettings

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        self.model = SingleViewModel(architecture)
        self.fnet_heads = AttributeHeads(architecture.fnet.features, classes)

    def training_step(self, batch: Batch) -> Tensor:
        settings, described = self.settings, self.model.fnet(batch.inputs)
        logits = self.fnet_heads(described.features) | {"viewpoint": described.view_logits}
        loss = attribute_loss(logits, batch.labels, settings.label_smoothing)
        if settings.pair_weight:  # the single-view baselines
            loss = loss + settings.pair_weight * pair_loss(
                described.features,
                batch.labels["vehicle"],
                settings.margin,
                settings.positive_share,
            )
        self.log_accuracies(logits, batch)
        return loss + self.further_losses(described.features, batch)

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        described, viewpoints = self.model.fnet(batch.inputs), batch.labels["viewpoint"]
        correct = (described.view_logits.argmax(dim=1) == viewpoints).float()
        return {
            "embedding": unit(described.features),
            "viewpoint_accuracy": correct.masked_fill(viewpoints == UNKNOWN, torch.nan),
        }

    def conclude(self, over_training_set: Collect) -> None:
        """Cluster the viewpoint features into the central ones."""
        found = over_training_set(
            lambda batch: {
                "features": self.model.fnet(batch.inputs).view_features,
                "viewpoints": batch.labels["viewpoint"],
            }
        )
        centres = self.model.fnet.view_centres
        clusters = central_features(
            found["features"].numpy(), found["viewpoints"].numpy(), len(centres)
        )
        centres.copy_(torch.from_numpy(clusters))
