"""The settings that choose a job's devices and precision."""

from typing import Any, Literal

from pydantic import PositiveInt, field_validator

from vehreid.config import Config


class HardwareConfig(Config):
    accelerator: Literal["auto", "cpu", "cuda", "gpu"]
    devices: PositiveInt | None  # on each machine; None is all the GPUs, or one CPU process
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"]
    compile: bool | Literal["auto"] = "auto"

    @field_validator("devices", mode="before")
    @classmethod
    def _all_devices(cls, value: Any) -> Any:
        return None if value in ("auto", -1) else value

    @field_validator("precision", mode="before")
    @classmethod
    def _short_precision(cls, value: Any) -> Any:
        return {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}.get(str(value), value)
