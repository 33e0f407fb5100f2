"""The settings that choose where a job logs."""

from typing import Annotated, Literal

from pydantic import Field

from vehreid.config import Config


class CsvLoggerConfig(Config):
    name: Literal["csv"]


class WandbConfig(Config):
    name: Literal["wandb"]
    project: str = Field(pattern=r"^[^/\\#?%:]+$")
    entity: str | None
    mode: Literal["auto", "online", "offline"]
    log_images: bool
    log_model: bool


LoggerConfig = Annotated[WandbConfig | CsvLoggerConfig, Field(discriminator="name")]
