"""What an object holds, apart from what changes as the program runs."""

import hashlib
import inspect
import os
from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING
from functools import cached_property, partial, partialmethod
from types import FunctionType, SimpleNamespace
from typing import Any, get_args

from vehreid.fingerprint import source
from vehreid.fingerprint.libraries import is_library, module_of
from vehreid.fingerprint.syntax import Facts, facts

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, slice, type(...))
_CONSTRUCTORS = {"__init__", "__post_init__", "__new__"}
_BOOKKEEPING = {"_abc_impl", "_is_protocol", "_is_runtime_protocol", "model_config"}
_PARTS_OF_A_NETWORK = {"_modules", "_parameters", "_buffers"}


def contents(value: Any) -> dict[Any, Any]:
    """A collection's items or an instance's attributes, in the same order in every process."""
    if isinstance(value, tuple | list | deque):
        return dict(enumerate(value))
    if isinstance(value, set | frozenset):
        return dict(enumerate(sorted(value, key=_order)))
    if isinstance(value, partial | partialmethod):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    items = value if isinstance(value, Mapping) and value is not os.environ else _attributes(value)
    return {key: items[key] for key in sorted(items, key=_order)}


def closure(function: Any) -> dict[str, Any]:
    found = {}
    if isinstance(function, FunctionType):
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # not assigned yet
                found[name] = cell.cell_contents
    return found


def decorated(wrapper: Any) -> list[Any]:
    """The callables that a library's decorator may have wrapped."""
    attributes = {} if inspect.isclass(wrapper) else getattr(wrapper, "__dict__", {})
    overloads = attributes["registry"] if "dispatch" in attributes else {}  # of singledispatch
    held = [*attributes.values(), *closure(wrapper).values(), *overloads.values()]
    return [part for part in held if callable(part)]


def defaults(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False)
    return dict(positional) | (function.__kwdefaults__ or {})


def members(cls: type) -> dict[str, Any]:
    """What its author wrote in a class, without what Python and libraries add."""
    if hasattr(cls, "__members__"):  # an Enum
        return dict(cls.__members__) | {n: m for n, m in vars(cls).items() if written(m)}
    found = {
        name: member
        for name, member in vars(cls).items()
        if written(member) or not (name.startswith("__") or name in _BOOKKEEPING)
    }
    if "_fields" in found:  # a NamedTuple
        added = {*found["_fields"], "__new__", "_make", "_replace", "_asdict"}
        return {name: member for name, member in found.items() if name not in added}
    for name, field in vars(cls).get("__dataclass_fields__", {}).items():
        if field.default_factory is not MISSING:
            found[name] = field.default_factory
    for name, field in vars(cls).get("__pydantic_fields__", {}).items():
        if not field.is_required():
            found[name] = field.default_factory or field.default
    return found


def nested_settings(cls: type) -> Iterator[type]:
    """The pydantic classes that a pydantic class builds for its fields."""
    waiting = [field.annotation for field in vars(cls).get("__pydantic_fields__", {}).values()]
    while waiting:
        annotation = waiting.pop()
        waiting += get_args(annotation)
        if is_settings(annotation):
            yield annotation


def is_settings(cls: object) -> bool:
    return inspect.isclass(cls) and hasattr(cls, "__pydantic_fields__")


def written(member: Any) -> FunctionType | None:
    """The function behind a method, a property or a library's decorator, if someone wrote it."""
    if isinstance(member, FunctionType) and not is_library(module_of(member)):
        return None if "__create_fn__" in member.__code__.co_qualname else member  # by dataclasses
    if isinstance(member, property):
        return written(member.fget)
    if isinstance(member, cached_property | partial | partialmethod):
        return written(member.func)
    if isinstance(member, staticmethod | classmethod):
        return written(member.__func__)
    inner = callable(member) and inspect.getattr_static(member, "__wrapped__", None)
    return written(inner) if inner else None


def method_facts(cls: type) -> Iterator[tuple[str, Facts]]:
    for name, member in vars(cls).items():
        if (function := written(member)) and (node := source.definition(function)):
            yield name, facts(node)


def changing_attributes(cls: type) -> set[str]:
    """Those that an instance's own methods change after it is made."""
    found = {"training"}  # PyTorch's switch
    for base in (base for base in cls.__mro__ if not is_library(module_of(base))):
        found |= {
            name for name, member in vars(base).items() if isinstance(member, cached_property)
        }
        for name, known in method_facts(base):
            if name not in _CONSTRUCTORS:
                found |= {names[1] for names in known.changed if names[:-1] == ("self",)}
    return found


def is_container(value: object) -> bool:
    return isinstance(value, Mapping | list | set | deque) or is_array(value)


def is_array(value: object) -> bool:
    return hasattr(type(value), "__array__")


def array_contents(value: Any) -> Any:
    if hasattr(value, "detach"):  # a tensor
        if value.is_meta:
            return tuple(value.shape)
        value = value.detach().cpu()
        value = value.double() if value.is_floating_point() else value  # NumPy has no bfloat16
    array = value.__array__()
    if array.dtype.hasobject:
        return array.tolist()
    return array.shape, str(array.dtype), hashlib.sha256(array.tobytes()).hexdigest()


def _attributes(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    if not is_library(module_of(type(value))):
        slots = inspect.getmembers_static(type(value), inspect.ismemberdescriptor)
        return found | {name: getattr(value, name, None) for name, _ in slots if name[:2] != "__"}
    # A library's losses and transforms hold settings. Its loggers, locks and files hold state.
    if not callable(value) and not isinstance(value, SimpleNamespace | Namespace):
        return {}
    return {n: part for n, part in found.items() if n[0] != "_" or n in _PARTS_OF_A_NETWORK}


def _order(item: Any) -> str:
    if isinstance(item, set | frozenset | tuple):
        return repr([_order(part) for part in contents(item).values()])
    return getattr(item, "__qualname__", None) or repr(item)
