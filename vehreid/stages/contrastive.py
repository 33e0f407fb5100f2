"""VAMI, stage 5: adversarial training goes on, with the pair loss added and attention set free."""

from torch import Tensor

from vehreid.distributed import whole_batch
from vehreid.models.vami.losses import contrastive_loss
from vehreid.stages.adversarial import AdversarialStage
from vehreid.stages.base import Batch
from vehreid.stages.settings import ContrastiveSettings


class ContrastiveStage(AdversarialStage[ContrastiveSettings]):
    name = "contrastive"
    needs = ("adversarial",)
    frozen = ("fnet", "real_generator")

    def identity_loss(self, inferred: Tensor, batch: Batch) -> Tensor:
        pairs = contrastive_loss(
            whole_batch(inferred),
            whole_batch(batch.labels["vehicle"]),
            self.settings.margin,
            self.settings.positive_share,
        )
        self.log_means(pairs=pairs)
        return super().identity_loss(inferred, batch) + self.settings.pair_weight * pairs
