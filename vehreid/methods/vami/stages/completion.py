"""Not the paper's: in place of stage 4, G_f completes Conv4 with no adversary."""

from collections.abc import Mapping

import torch
from torch import Tensor

from vehreid.errors import InputError
from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.settings import AdversarialSettings
from vehreid.models.embedder import unit
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch


class CompletionStage(Stage):
    """Each image is to embed as the mean of its own vehicle's real views."""

    needs = ("attention",)
    frozen = ("fnet", "attention")
    reads = "maps"
    reads_real_views = True
    extendable = True

    model: MultiViewModel
    settings: AdversarialSettings

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        settings = self.settings
        weights = settings.matching_weight, settings.attribute_weight
        if settings.objective != "feature_matching" or weights != (1, 1):
            raise InputError(
                "objective, matching_weight and attribute_weight need a discriminator, but "
                "model.discriminator is null."
            )
        self.model = MultiViewModel(architecture)

    def training_step(self, batch: Batch) -> Tensor:
        assert batch.real_views is not None
        with torch.no_grad():
            views = batch.real_views.split(batch.inputs.shape[1], dim=1)
            described = [unit(self.model.fnet.describe(maps).features) for maps in views]
            real = unit(torch.stack(described).mean(dim=0))
        inferred = self.model.infer(batch.inputs, batch.labels["viewpoint"])
        distance = (unit(inferred) - real).square().sum(dim=1).mean()
        return distance + self.further_losses(inferred, batch)
