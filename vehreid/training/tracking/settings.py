"""The settings that choose where a job logs."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, Literal

from pydantic import Field, model_validator

from vehreid.components import TARGET, Component, check_arguments, locate
from vehreid.config import Config, parse
from vehreid.errors import InputError

BUILT_IN = ("wandb", "tensorboard", "csv")


class LoggerConfig(Config):
    """Each file of conf/logger sets its own switch, so that `logger=[wandb,csv]` gives both."""

    wandb: bool = False
    tensorboard: bool = False
    csv: bool = False
    own: dict[str, Component] = Field(default_factory=dict)  # by where the user wrote each

    # Of W&B.
    project: str | None = Field(default=None, pattern=r"^[^/\\#?%:]+$", max_length=128)
    entity: str | None = None
    mode: Literal["auto", "online", "offline"] = "auto"
    log_images: bool = False
    log_model: bool = False

    @model_validator(mode="before")
    @classmethod
    def _gather_own(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        if TARGET in given:
            # Hydra has merged it into another logger's file, whose untouched values are not its.
            merged = cls().model_dump() | dict.fromkeys(BUILT_IN, True)
            kept = {
                key: value for key, value in given.items() if (key, value) not in merged.items()
            }
            return {"own": {"logger": kept}}
        values = dict(given)
        if values.get("name") in BUILT_IN:  # as older jobs' config.yaml has it
            values[values.pop("name")] = True
        for key, value in given.items():
            if isinstance(value, Mapping) and TARGET in value:
                values["own"] = {**values.get("own", {}), f"logger.{key}": values.pop(key)}
        return values


class _Section(Config):
    """Puts `logger.` before the names in messages."""

    logger: LoggerConfig


def parse_logger(values: Mapping[str, Any] | None) -> LoggerConfig:
    """From the `logger` section, if there is one. Refuses a logger that could not be started."""
    config = parse(_Section, {"logger": values or {}}).logger
    if config.tensorboard and not find_spec("tensorboard"):
        raise InputError("logger=tensorboard needs a package: pip install 'vehreid[tensorboard]'")
    for setting, component in config.own.items():
        target = locate(component.target, setting)
        if isinstance(target, type) and not hasattr(target, "log_metrics"):
            raise InputError(f"{setting}: {component.target} is not a Lightning logger.")
        check_arguments(target, component.target, setting, component.arguments)
    return config
