"""What VAMI's stages can be told. The values are in conf/stage/."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from vehreid.training.stage.settings import PixelStageSettings, StageSettings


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


class GrPretrainSettings(StageSettings):
    pass


class AdversarialSettings(StageSettings):
    objective: Literal["feature_matching", "regular", "l2"]
    matching_weight: NonNegativeFloat  # of G_f's part of the objective
    attribute_weight: NonNegativeFloat


class ContrastiveSettings(PairSettings, AdversarialSettings):
    pass
