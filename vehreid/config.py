"""The base of every group of settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from vehreid.errors import InputError

C = TypeVar("C", bound="Config")
# So that a job's saved settings hold from any working directory.
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Config(BaseModel):
    """Typed, immutable settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


def parse(kind: type[C], values: Mapping[str, Any]) -> C:
    """Validate settings, naming every bad one in a single message."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem) for problem in error.errors())
        raise InputError("\n  ".join(["Bad settings:", *problems])) from None


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys, as users type them."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def _describe(problem: ErrorDetails) -> str:
    # Pydantic adds the model's name to the path; users never type it.
    path = [str(part) for part in problem["loc"]]
    key = ".".join(path[:1] + path[2:] if path[:1] == ["model"] else path)
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        return f"{key}: there is no such setting"
    if isinstance(problem["input"], dict):
        return f"{key}: {cause}" if key else cause
    return f"{key}={problem['input']}: {cause}"
