"""How G_f is pulled toward the real branch: eq. 5, and the two rivals of the paper's Table 1."""

from typing import NamedTuple

from torch import Tensor, nn

from vehreid.distributed import whole_batch


class Judged(NamedTuple):
    """What D makes of a batch."""

    features: Tensor  # (B, 2048), the fourth layer after its BatchNorm
    activated: Tensor  # the same after its Leaky-ReLU
    realness: Tensor  # (B, 1), a logit


class FeatureMatching:
    """Eq. 5."""

    def discriminator_loss(self, real: Judged, fake: Judged) -> Tensor:
        """-log D(real) - log(1 - D(fake))"""
        return _softplus(-real.realness) + _softplus(fake.realness)

    def generator_loss(self, real: Judged, fake: Judged) -> Tensor:
        """The squared distance between the two batches' means at D's fourth layer."""
        return (_mean_activation(real) - _mean_activation(fake)).square().sum()


class Regular(FeatureMatching):
    def generator_loss(self, real: Judged, fake: Judged) -> Tensor:
        """-log D(fake)"""
        return _softplus(-fake.realness)


class L2(FeatureMatching):
    """No adversary: each inferred feature is regressed on its own vehicle's real one."""

    def discriminator_loss(self, real: Judged, fake: Judged) -> Tensor:
        return real.features.new_zeros(())

    def generator_loss(self, real: Judged, fake: Judged) -> Tensor:
        return nn.functional.mse_loss(fake.features.float(), real.features.float())


OBJECTIVES = {"feature_matching": FeatureMatching(), "regular": Regular(), "l2": L2()}


def _softplus(logits: Tensor) -> Tensor:
    return nn.functional.softplus(logits.float()).mean()


def _mean_activation(judged: Judged) -> Tensor:
    return whole_batch(judged.activated.float()).mean(dim=0)
