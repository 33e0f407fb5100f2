"""VAMI, stage 5: adversarial training goes on, with the pair loss added and attention set free."""

from torch import Tensor

from vehreid.methods.vami.networks.pair_loss import pair_loss
from vehreid.methods.vami.settings import ContrastiveSettings
from vehreid.methods.vami.stages.adversarial import AdversarialStage
from vehreid.training.stage.batch import Batch


class ContrastiveStage(AdversarialStage):
    needs = ("adversarial",)
    frozen = ("fnet", "real_generator")
    extendable = True

    settings: ContrastiveSettings

    def identity_loss(self, inferred: Tensor, batch: Batch) -> Tensor:
        settings = self.settings
        pairs = pair_loss(
            inferred, batch.labels["vehicle"], settings.margin, settings.positive_share
        )
        self.log_losses(pairs=pairs)
        return super().identity_loss(inferred, batch) + settings.pair_weight * pairs
