"""The base of every group of settings."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from vehreid.errors import InputError
from vehreid.fingerprint import incidental

C = TypeVar("C", bound="Config")
# So that a job's saved settings hold from any working directory.
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Config(BaseModel):
    """Typed, immutable settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
    )


def optional(default: Any, **more: Any) -> Any:
    """A setting that keys and files leave out while it has its default.

    Adding one therefore changes no stored stage's key.
    """
    return Field(default, exclude_if=lambda value: value == default, **more)


@incidental
def suggestion(name: str, known: Iterable[str]) -> str:
    """For a message about a name that does not exist."""
    choices = list(known)
    near = difflib.get_close_matches(name, choices, n=1)
    return f"Did you mean {near[0]}?" if near else f"The choices there: {', '.join(choices)}."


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
    key = ".".join(map(str, problem["loc"]))
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        return f"{key}: there is no such setting"
    if isinstance(problem["input"], dict):
        return f"{key}: {cause}" if key else cause
    return f"{key}={problem['input']}: {cause}"
