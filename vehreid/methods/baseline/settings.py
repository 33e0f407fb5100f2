"""What the baseline's stage can be told. The values are in conf/stage/baseline.yaml."""

from pydantic import Field, NonNegativeFloat

from vehreid import PixelStageSettings


class BaselineSettings(PixelStageSettings):
    images_per_vehicle: int = Field(ge=2)
    margin: NonNegativeFloat
    identity_weight: NonNegativeFloat
    triplet_weight: NonNegativeFloat
