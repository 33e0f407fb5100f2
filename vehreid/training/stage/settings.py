"""What every stage can be told. The values are in conf/stage/."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from vehreid.components import TARGET, Component
from vehreid.config import AbsolutePath, Config, optional

OPTIMIZERS = "adam", "adamw", "sgd"
Name = Annotated[str, Field(pattern=r"^\w+$")]  # of a stage, a loss, a callback or a dataset
Names = Annotated[tuple[Name, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class LossConfig(Component):
    weight: NonNegativeFloat = 1.0


class OptimizerConfig(Component):
    @model_validator(mode="after")
    def _rate_is_the_stages(self) -> Self:
        if "lr" in self.arguments:  # each group of weights has a rate, which would overrule it
            raise ValueError("give the learning rate as stage.lr, and stage.backbone_lr")
        return self


class SchedulerConfig(Component):
    interval: Literal["epoch", "step"] = "epoch"
    monitor: str = Field("val_mAP", pattern="^(val|train)_")  # for ReduceLROnPlateau


class StageSettings(Config):
    target: str = Field(alias="_target_")  # the stage's class
    epochs: PositiveInt
    min_batches: PositiveInt  # an epoch passes over a small dataset until it has this many
    batch_size: int = Field(ge=2)  # over all devices
    images_per_vehicle: int | None = Field(ge=2)  # None shuffles images, whatever their vehicle
    lr: PositiveFloat
    beta1: float = Field(ge=0, lt=1)  # or SGD's momentum
    weight_decay: NonNegativeFloat
    warmup: float = Field(ge=0, lt=1)  # share of the stage
    schedule: Literal["constant", "step", "cosine"]
    score_every: PositiveInt  # epochs
    start_from: AbsolutePath | None  # a model file
    optimizer: Literal["adam", "adamw", "sgd"] | OptimizerConfig = optional("adam")
    scheduler: SchedulerConfig | None = optional(None)  # in place of `warmup` and `schedule`
    losses: dict[Name, LossConfig] = optional({})  # added to the stage's own

    @field_validator("optimizer", mode="before")
    @classmethod
    def _named_or_built(cls, value: Any) -> Any:
        """One message, where pydantic would give one for each side of the union."""
        if isinstance(value, Mapping) and TARGET not in value:
            raise ValueError(
                f"to give it arguments, name its class in `{TARGET}`, such as torch.optim.SGD"
            )
        if isinstance(value, Mapping):
            return OptimizerConfig.model_validate(value)
        if value not in OPTIMIZERS:
            raise ValueError(f"choose {', '.join(OPTIMIZERS)}, or give a `_target_` under it")
        return value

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
    augmentation: Component | None = optional(None)  # the user's, after those above
    label_smoothing: float = Field(ge=0, lt=1)
