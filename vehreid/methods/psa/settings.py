"""What PSA's stage can be told. The values are in conf/stage/psa.yaml."""

from pydantic import Field, NonNegativeFloat

from vehreid.training.stage.settings import PixelStageSettings


class PsaSettings(PixelStageSettings):
    images_per_vehicle: int = Field(ge=2)
    margin: NonNegativeFloat
    triplet_weight: NonNegativeFloat
    region_weight: NonNegativeFloat
