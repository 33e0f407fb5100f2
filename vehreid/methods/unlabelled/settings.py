"""What the stage can be told. The values are in conf/stage/unlabelled.yaml."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from vehreid import PixelStageSettings


class UnlabelledSettings(PixelStageSettings):
    images_per_vehicle: int = Field(ge=2)
    temperature: PositiveFloat
    decoy_share: NonNegativeFloat
    time_weight: NonNegativeFloat
    shrinkage: PositiveFloat
