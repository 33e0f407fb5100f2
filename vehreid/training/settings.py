"""What each stage can be told. The values are in conf/."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from vehreid.config import AbsolutePath, Config


class StageSettings(Config):
    epochs: PositiveInt
    min_batches: PositiveInt  # an epoch passes over a small dataset until it has this many
    batch_size: int = Field(ge=2)  # over all devices
    images_per_vehicle: int | None = Field(ge=2)  # None shuffles images, whatever their vehicle
    lr: PositiveFloat
    beta1: float = Field(ge=0, lt=1)
    weight_decay: NonNegativeFloat
    warmup: float = Field(ge=0, lt=1)  # share of the stage
    schedule: Literal["constant", "step", "cosine"]
    score_every: PositiveInt  # epochs
    start_from: AbsolutePath | None  # a model file

    @model_validator(mode="after")
    def _batch_holds_two_vehicles(self) -> Self:
        if self.batch_size < 2 * (self.images_per_vehicle or 1):
            raise ValueError("batch_size must be at least twice images_per_vehicle")
        return self


class PixelStageSettings(StageSettings):
    """For the stages that read pixels: a backbone's rate, and augmentation beyond mirroring."""

    backbone_lr: PositiveFloat  # of a timm network
    shift: float = Field(ge=0, lt=0.5)  # largest move of each edge, as a share of the side
    tilt: float = Field(ge=0, le=0.3)  # largest slant and convergence of the edges, in radians
    jitter: float = Field(ge=0, le=1)  # largest log change of exposure
    cast: float = Field(ge=0, le=1)  # largest log change of a colour, beyond a quarter of jitter
    erase: float = Field(ge=0, le=1)  # chance that a rectangle is blanked
    label_smoothing: float = Field(ge=0, lt=1)


class PairSettings(StageSettings):
    pair_weight: NonNegativeFloat
    margin: float = Field(gt=0, le=2)  # unit vectors are at most 2 apart
    positive_share: float = Field(gt=0, lt=1)

    @model_validator(mode="after")
    def _batch_holds_pairs(self) -> Self:
        if self.pair_weight and not self.images_per_vehicle:
            raise ValueError("a pair_weight needs images_per_vehicle, or batches hold few pairs")
        return self


class FNetSettings(PairSettings, PixelStageSettings):
    pass


class AttentionSettings(StageSettings):
    evidence_weight: NonNegativeFloat  # 0 leaves the paper's loss alone


class AdversarialSettings(StageSettings):
    objective: Literal["feature_matching", "regular", "l2"]
    matching_weight: NonNegativeFloat  # of G_f's part of the objective
    attribute_weight: NonNegativeFloat


class ContrastiveSettings(PairSettings, AdversarialSettings):
    pass


class PsaSettings(PixelStageSettings):
    images_per_vehicle: int = Field(ge=2)
    margin: NonNegativeFloat
    triplet_weight: NonNegativeFloat
    region_weight: NonNegativeFloat


StageName = Literal["fnet", "attention", "gr_pretrain", "adversarial", "contrastive", "psa"]


class Stages(Config):
    """A job has the settings of its own method's stages."""

    fnet: FNetSettings | None = None
    attention: AttentionSettings | None = None
    gr_pretrain: StageSettings | None = None
    adversarial: AdversarialSettings | None = None
    contrastive: ContrastiveSettings | None = None
    psa: PsaSettings | None = None
