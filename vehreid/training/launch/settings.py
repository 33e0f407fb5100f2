"""The settings that choose a job's devices and precision."""

from typing import Any, Literal

from pydantic import ValidationError, ValidatorFunctionWrapHandler, field_validator

from vehreid.config import Config


class HardwareConfig(Config):
    accelerator: Literal["auto", "cpu", "cuda", "gpu"]
    # On each machine: how many, or which GPUs. None is all the GPUs, or one CPU process.
    devices: int | tuple[int, ...] | None
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"]
    compile: bool | Literal["auto"] = "auto"

    @property
    def device_count(self) -> int | None:
        return len(self.devices) if isinstance(self.devices, tuple) else self.devices

    @property
    def named_gpus(self) -> tuple[int, ...]:
        return self.devices if isinstance(self.devices, tuple) else ()

    @field_validator("devices", mode="wrap")
    @classmethod
    def _count_or_list(cls, value: Any, convert: ValidatorFunctionWrapHandler) -> Any:
        try:
            devices = convert(None if value in ("auto", -1) else value)
        except ValidationError:  # it would have a message for each form
            devices = 0
        if isinstance(devices, tuple):
            sound = bool(devices) and min(devices) >= 0 and len(set(devices)) == len(devices)
        else:
            sound = devices is None or devices > 0
        if not sound:
            raise ValueError("give auto, a count such as 2, or different GPUs such as [0,2]")
        return devices

    @field_validator("precision", mode="before")
    @classmethod
    def _short_precision(cls, value: Any) -> Any:
        return {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}.get(str(value), value)
