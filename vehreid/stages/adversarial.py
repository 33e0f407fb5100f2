"""VAMI, stage 4: G_f learns to infer what G_r would make of all the views."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar, cast

import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

from vehreid.distributed import whole_batch
from vehreid.models.architecture import VamiConfig
from vehreid.models.heads import AttributeHeads
from vehreid.models.vami.layers import LEAK
from vehreid.models.vami.losses import feature_matching_loss, real_fake_loss
from vehreid.models.vami.multi_view import MultiViewModel
from vehreid.models.vami.real_views import real_generator
from vehreid.stages.base import Batch, Stage
from vehreid.stages.settings import AdversarialSettings

Settings = TypeVar("Settings", bound=AdversarialSettings)


class AdversarialStage(Stage[Settings]):
    name = "adversarial"
    needs: ClassVar[tuple[str, ...]] = ("attention", "gr_pretrain")
    frozen: ClassVar[tuple[str, ...]] = ("fnet", "attention", "real_generator")
    reads = "maps and real views"

    model: MultiViewModel

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        self.automatic_optimization = False
        self.model = MultiViewModel(architecture)
        self.real_generator = real_generator(architecture)
        self.heads = AttributeHeads(architecture.discriminator.features, classes)
        self.real_fake_head = nn.Linear(architecture.discriminator.features, 1)

    def configure_optimizers(self) -> Any:
        of_d = nn.ModuleList([self.model.discriminator, self.heads, self.real_fake_head])
        of_g = nn.ModuleList([self.model.generator, self.model.attention])  # type: ignore[list-item]
        return [self.adam((side.parameters(), self.settings.lr)) for side in (of_d, of_g)]

    def training_step(self, batch: Batch) -> Tensor:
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
        with self.model.discriminator.leaving_statistics():
            of_real = self.model.discriminator(real, batch.inputs)
        of_fake = self.model.discriminator(fake, batch.inputs)
        real_fake = real_fake_loss(self.real_fake_head(of_real), self.real_fake_head(of_fake))
        self.log_means(real_fake=real_fake)
        attributes = self.attribute_loss(self.heads(of_real), batch)
        return real_fake + attributes + self.identity_loss(of_fake, batch)

    def generator_loss(self, real: Tensor, fake: Tensor, batch: Batch) -> Tensor:
        with self.model.discriminator.leaving_statistics():
            of_real = self.model.discriminator(real, batch.inputs)
            of_fake = self.model.discriminator(fake, batch.inputs)
        # D's fourth layer, taken after its activation: BatchNorm alone fixes the mean.
        layer4 = [whole_batch(nn.functional.leaky_relu(x, LEAK)) for x in (of_real, of_fake)]
        matching = feature_matching_loss(*layer4)  # eq. 5
        self.log_means(matching=matching)
        return self.settings.matching_weight * matching + self.identity_loss(of_fake, batch)

    def identity_loss(self, inferred: Tensor, batch: Batch) -> Tensor:
        """What D and G_f both want: an inferred feature that tells which vehicle it is."""
        logits = self.heads(inferred)
        self.log_accuracies(logits, batch)
        return self.attribute_loss(logits, batch)

    def descend(self, optimizer: LightningOptimizer, loss: Tensor) -> None:
        self.manual_backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        # Autocast keeps its low-precision copies of the weights until the whole step ends.
        torch.clear_autocast_cache()

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        return {"embedding": self.model.embed_maps(batch.inputs)}
