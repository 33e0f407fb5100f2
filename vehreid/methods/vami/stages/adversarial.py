"""VAMI, stage 4: G_f learns to infer what G_r would make of all the views."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

from vehreid.fingerprint import incidental
from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.discriminator import Discriminator
from vehreid.methods.vami.networks.layers import LEAK
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.networks.objectives import OBJECTIVES, Judged
from vehreid.methods.vami.networks.real_views import real_generator
from vehreid.methods.vami.settings import AdversarialSettings
from vehreid.methods.vami.stages.completion import CompletionStage
from vehreid.models.heads import AttributeHeads, attribute_loss
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch


class AdversarialStage(Stage):
    needs: ClassVar[tuple[str, ...]] = ("attention", "gr_pretrain")
    frozen: ClassVar[tuple[str, ...]] = ("fnet", "attention", "real_generator")
    reads = "maps"
    reads_real_views = True
    trains = ("discriminator",)
    extendable = True

    model: MultiViewModel
    settings: AdversarialSettings

    @classmethod
    @incidental
    def for_model(cls, architecture: Any) -> type[Stage]:
        has_no_adversary = cls is AdversarialStage and architecture.discriminator is None
        return CompletionStage if has_no_adversary else cls

    def build(self, architecture: VamiConfig, classes: Mapping[str, int]) -> None:
        assert architecture.discriminator
        self.automatic_optimization = False
        self.model = MultiViewModel(architecture)
        self.objective = OBJECTIVES[self.settings.objective]
        self.real_generator = real_generator(architecture)
        self.heads = AttributeHeads(architecture.discriminator.features, classes)
        self.real_fake_head = nn.Linear(architecture.discriminator.features, 1)

    def configure_optimizers(self) -> Any:
        of_d = self.discriminator, self.heads, self.real_fake_head
        of_g = filter(None, [self.model.generator, self.model.attention])
        return [self.optimizer_for(*of_d, with_losses=True), self.optimizer_for(*of_g)]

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

        self.log_losses(d_loss=d_loss, g_loss=g_loss)
        return (d_loss + g_loss).detach()

    def discriminator_loss(self, real: Tensor, fake: Tensor, batch: Batch) -> Tensor:
        # Real and generated batches pass apart, and only the generated ones, which are all that D
        # sees at test time, set its running statistics.
        with self.discriminator.leaving_statistics():
            of_real = self.judge(real, batch)
        of_fake = self.judge(fake, batch)
        real_fake = self.objective.discriminator_loss(of_real, of_fake)  # eq. 5
        self.log_losses(real_fake=real_fake)
        self.log_means(d_real_accuracy=of_real.realness > 0, d_fake_accuracy=of_fake.realness <= 0)
        attributes = attribute_loss(self.heads(of_real.features), batch.labels)
        identity = self.identity_loss(of_fake.features, batch)
        return real_fake + self.settings.attribute_weight * attributes + identity

    def generator_loss(self, real: Tensor, fake: Tensor, batch: Batch) -> Tensor:
        with self.discriminator.leaving_statistics():
            of_real, of_fake = self.judge(real, batch), self.judge(fake, batch)
        matching = self.objective.generator_loss(of_real, of_fake)  # eq. 5
        self.log_losses(matching=matching)
        identity = self.identity_loss(of_fake.features, batch)
        return self.settings.matching_weight * matching + identity

    def identity_loss(self, inferred: Tensor, batch: Batch) -> Tensor:
        """What D and G_f both want: an inferred feature that tells which vehicle it is."""
        logits = self.heads(inferred)
        self.log_accuracies(logits, batch)
        attributes = self.settings.attribute_weight * attribute_loss(logits, batch.labels)
        return attributes + self.further_losses(inferred, batch)

    @property
    def discriminator(self) -> Discriminator:
        return cast(Discriminator, self.model.discriminator)

    def judge(self, multi_view: Tensor, batch: Batch) -> Judged:
        features = self.discriminator(multi_view, batch.inputs)
        # BatchNorm gives a real and a generated batch the same mean. Only past the activation can
        # a linear head, or feature matching, tell them apart.
        activated = nn.functional.leaky_relu(features, LEAK)
        return Judged(features, activated, self.real_fake_head(activated))
