"""VAMI, stage 4: G_f learns to infer what G_r would make of all the views."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar, cast

import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

from vehreid.methods.vami.networks.discriminator import Discriminator
from vehreid.methods.vami.networks.layers import LEAK
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.networks.objectives import OBJECTIVES, Judged
from vehreid.methods.vami.networks.real_views import real_generator
from vehreid.models.architecture import VamiConfig
from vehreid.models.embedder import unit
from vehreid.models.heads import AttributeHeads
from vehreid.training.settings import AdversarialSettings
from vehreid.training.stage import Batch, Stage

Settings = TypeVar("Settings", bound=AdversarialSettings)


class AdversarialStage(Stage[Settings]):
    name = "adversarial"
    needs: ClassVar[tuple[str, ...]] = ("attention", "gr_pretrain")
    frozen: ClassVar[tuple[str, ...]] = ("fnet", "attention", "real_generator")
    reads = "maps and real views"

    model: MultiViewModel

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        self.model = MultiViewModel(architecture)
        if architecture.discriminator is None:
            return
        self.automatic_optimization = False
        self.objective = OBJECTIVES[self.settings.objective]
        self.real_generator = real_generator(architecture)
        self.heads = AttributeHeads(architecture.discriminator.features, classes)
        self.real_fake_head = nn.Linear(architecture.discriminator.features, 1)

    def configure_optimizers(self) -> Any:
        if self.model.discriminator is None:
            return super().configure_optimizers()
        of_d = nn.ModuleList([self.model.discriminator, self.heads, self.real_fake_head])
        of_g = nn.ModuleList([self.model.generator, self.model.attention])  # type: ignore[list-item]
        return [self.adam((side.parameters(), self.settings.lr)) for side in (of_d, of_g)]

    def training_step(self, batch: Batch) -> Tensor:
        if self.model.discriminator is None:
            return self.own_vehicle_loss(batch)
        d_optimizer, g_optimizer = cast(list[LightningOptimizer], self.optimizers())
        real = self.real_generator(batch.real_views)
        fake = self.model.generator(self.model.condition(batch.inputs, batch.labels["viewpoint"]))

        with self.toggled_optimizer(d_optimizer):
            d_loss = self.discriminator_loss(real, fake.detach(), batch)
            self.descend(d_optimizer, d_loss)
        with self.toggled_optimizer(g_optimizer):
            g_loss = self.generator_loss(real, fake, batch)
            self.descend(g_optimizer, g_loss)

        self.log_means(d_loss=d_loss, g_loss=g_loss)
        return (d_loss + g_loss).detach()

    def discriminator_loss(self, real: Tensor, fake: Tensor, batch: Batch) -> Tensor:
        # Real and generated batches pass apart, and only the generated ones, which are all that D
        # sees at test time, set its running statistics.
        with self.discriminator.leaving_statistics():
            of_real = self.judge(real, batch)
        of_fake = self.judge(fake, batch)
        real_fake = self.objective.discriminator_loss(of_real, of_fake)  # eq. 5
        self.log_means(real_fake=real_fake)
        attributes = self.attribute_loss(self.heads(of_real.features), batch)
        identity = self.identity_loss(of_fake.features, batch)
        return real_fake + self.settings.attribute_weight * attributes + identity

    def generator_loss(self, real: Tensor, fake: Tensor, batch: Batch) -> Tensor:
        with self.discriminator.leaving_statistics():
            of_real, of_fake = self.judge(real, batch), self.judge(fake, batch)
        matching = self.objective.generator_loss(of_real, of_fake)  # eq. 5
        self.log_means(matching=matching)
        identity = self.identity_loss(of_fake.features, batch)
        return self.settings.matching_weight * matching + identity

    def identity_loss(self, inferred: Tensor, batch: Batch) -> Tensor:
        """What D and G_f both want: an inferred feature that tells which vehicle it is."""
        logits = self.heads(inferred)
        self.log_accuracies(logits, batch)
        return self.settings.attribute_weight * self.attribute_loss(logits, batch)

    def own_vehicle_loss(self, batch: Batch) -> Tensor:
        """Not the paper's: with no adversary, infer the mean of the vehicle's real views."""
        assert batch.real_views is not None
        with torch.no_grad():
            views = batch.real_views.split(batch.inputs.shape[1], dim=1)
            described = [unit(self.model.fnet.describe(maps).features) for maps in views]
            real = unit(torch.stack(described).mean(dim=0))
        inferred = unit(self.model.infer(batch.inputs, batch.labels["viewpoint"]))
        loss = (inferred - real).square().sum(dim=1).mean()
        self.log_means(loss=loss)
        return loss

    @property
    def discriminator(self) -> Discriminator:
        return cast(Discriminator, self.model.discriminator)

    def judge(self, multi_view: Tensor, batch: Batch) -> Judged:
        features = self.discriminator(multi_view, batch.inputs)
        # BatchNorm gives a real and a generated batch the same mean. Only past the activation can
        # a linear head, or feature matching, tell them apart.
        activated = nn.functional.leaky_relu(features, LEAK)
        return Judged(features, activated, self.real_fake_head(activated))

    def descend(self, optimizer: LightningOptimizer, loss: Tensor) -> None:
        self.manual_backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        # Autocast keeps its low-precision copies of the weights until the whole step ends.
        torch.clear_autocast_cache()

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        return {"embedding": self.model.embed_maps(batch.inputs)}
