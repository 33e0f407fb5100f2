"""PSA, trained in one stage."""

from collections.abc import Mapping

import torch
from torch import Tensor

from vehreid.methods.psa.architecture import PsaConfig
from vehreid.methods.psa.heads import IdentityHeads
from vehreid.methods.psa.network import PsaModel
from vehreid.methods.psa.settings import PsaSettings
from vehreid.models.heads import classification_loss
from vehreid.models.triplet import triplet_loss
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch


class PsaStage(Stage):
    extendable = True

    model: PsaModel
    settings: PsaSettings

    def build(self, architecture: PsaConfig, classes: Mapping[str, int]) -> None:
        self.model = PsaModel(architecture)
        features, vehicles = architecture.features, classes["vehicle"]
        self.whole_head = IdentityHeads(1, features, vehicles)
        self.region_heads = IdentityHeads(self.model.regions, features, vehicles)

    def training_step(self, batch: Batch) -> Tensor:
        settings, vehicles = self.settings, batch.labels["vehicle"]
        features = self.model.describe(batch.inputs)

        logits = self.whole_head(features.whole[:, None])[:, 0]
        identity = classification_loss(logits, vehicles, settings.label_smoothing)  # eq. 6
        triplet = triplet_loss(features.before_norm, vehicles, settings.margin)  # eq. 7
        regions = self.model.regions * classification_loss(  # eq. 8 and 9
            self.region_heads(features.regions).flatten(0, 1),
            vehicles.repeat_interleave(self.model.regions),
            settings.label_smoothing,
        )
        # eq. 4 and 5
        loss = identity + settings.triplet_weight * triplet + settings.region_weight * regions

        cells = torch.special.entr(features.attention.detach()).sum(dim=(1, 2, 3)).exp().mean()
        self.log_losses(identity=identity, triplet=triplet, regions=regions)
        self.log_means(attended_cells=cells)
        self.log_accuracies({"vehicle": logits}, batch)
        return loss + self.further_losses(features.joined(), batch) if settings.losses else loss
