"""The user's own parts: a class or function named by `_target_`, beside its arguments.

Hydra's `instantiate` reads the same form, but checks no argument, and inference runs without Hydra.
"""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from vehreid.config import Config, suggestion
from vehreid.errors import InputError
from vehreid.fingerprint import incidental

TARGET = "_target_"
T = TypeVar("T")


class Component(Config):
    """Parsing one imports nothing. Its arguments may be components too."""

    model_config = ConfigDict(extra="allow")

    target: str = Field(alias="_target_", pattern=r"^\w+(\.\w+)+$")

    @property
    def arguments(self) -> dict[str, Any]:
        return {key: value for key, value in (self.model_extra or {}).items() if key != "_partial_"}

    def targets(self) -> Iterator[str]:
        """Its own, and those among its arguments."""
        return targets_in(self.model_dump())

    def takes(self, setting: str, names: Iterable[str]) -> set[str]:
        """Those of `names` that the target has a parameter for, and that the user left open."""
        return (_keywords(locate(self.target, setting)) - self.arguments.keys()) & set(names)

    def build(self, setting: str, *given: Any, **offered: Any) -> Any:
        """Call the target with `given`, its arguments, and those of `offered` that it names.

        `setting` is where the user wrote it, for messages.
        """
        target = locate(self.target, setting)
        return _call(target, self.target, setting, given, self.arguments, offered)


def targets_in(settings: Any) -> Iterator[str]:
    if isinstance(settings, Mapping):
        if TARGET in settings:
            yield str(settings[TARGET])
        settings = list(settings.values())
    if isinstance(settings, list | tuple):
        for value in settings:
            yield from targets_in(value)


def locate(target: str, setting: str) -> Any:
    """Import a dotted name, from an installed package or from the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    *path, name = target.split(".")
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError):
        try:  # `resolve_name` hides why a package's module failed to import
            pkgutil.resolve_name(f"{'.'.join(path)}:{name}")
        except (ImportError, AttributeError, ValueError) as clearer:
            error = clearer
        raise InputError(
            f"{setting}: {target} is neither installed nor in {Path.cwd()}: {error}"
        ) from None
    if not callable(found):
        raise InputError(f"{setting}: {target} is not a class or a function.")
    return found


def locate_subclass(target: str, setting: str, base: type[T]) -> type[T]:
    found = locate(target, setting)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{setting}: {target} is not a subclass of vehreid.{base.__name__}.")
    return found


def is_ours(target: str) -> bool:
    return target.startswith("vehreid.")


@incidental
def check_arguments(
    target: Callable[..., Any], name: str, setting: str, arguments: Mapping[str, Any]
) -> None:
    """Refuse what the target's signature and its annotations rule out."""
    parameters = _parameters(target)
    open_ended = not parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    hints = {}
    with suppress(Exception):  # annotations may name what only a type checker imports
        hints = get_type_hints(target.__init__ if inspect.isclass(target) else target)
    for key, value in arguments.items():
        if key not in parameters and not open_ended:
            advice = suggestion(key, parameters)
            raise InputError(f"{setting}.{key}: {name} has no such argument. {advice}")
        if key in hints and not any(targets_in(value)) and value != parameters[key].default:
            _check_type(value, hints[key], f"{setting}.{key}")


def _call(
    target: Callable[..., Any],
    name: str,
    setting: str,
    given: tuple[Any, ...],
    arguments: dict[str, Any],
    offered: Mapping[str, Any],
) -> Any:
    given += tuple(built(arguments.pop("_args_", []), setting))
    check_arguments(target, name, setting, arguments)
    wanted = {key: value for key, value in offered.items() if key in _keywords(target)}
    try:
        return target(*given, **wanted | built(arguments, setting))
    except InputError:
        raise
    except (TypeError, ValueError, AssertionError) as error:  # how constructors refuse
        raise InputError(f"{setting}: {name} refused its arguments: {error}") from error


def built(value: Any, setting: str) -> Any:
    """A setting's value, with each component in it replaced by what that builds."""
    if isinstance(value, list | tuple):
        return [built(item, setting) for item in value]
    if not isinstance(value, Mapping):
        return value
    if TARGET not in value:
        return {key: built(item, f"{setting}.{key}") for key, item in value.items()}
    inner = Component.model_validate(value)
    if value.get("_partial_"):
        return partial(locate(inner.target, setting), **built(inner.arguments, setting))
    return inner.build(setting)


def _parameters(target: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(target).parameters
    except ValueError:  # written in C
        return {}


def _keywords(target: Callable[..., Any]) -> set[str]:
    """Its parameters, and those of the base classes that it passes `**kwargs` on to."""
    names: set[str] = set()
    for level in target.__mro__ if inspect.isclass(target) else [target]:
        parameters = _parameters(level)
        names |= parameters.keys()
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            break
    return names


def _check_type(value: Any, annotation: Any, setting: str) -> None:
    try:
        adapter = TypeAdapter(
            tuple[annotation],
            config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=True),
        )
    except Exception:  # an annotation that pydantic cannot read rules nothing out
        return
    try:
        adapter.validate_python([value])
    except ValidationError as error:
        raise InputError(f"{setting}={value}: {error.errors()[0]['msg']}") from None
