"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Config(BaseModel):
    """Typed, immutable settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
