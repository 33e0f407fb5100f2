"""What the names in a function stand for at this moment."""

import ast
import inspect
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from importlib import import_module
from importlib.util import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

from vehreid.fingerprint.contents import written
from vehreid.fingerprint.libraries import is_library, module_of
from vehreid.fingerprint.source import parsed
from vehreid.fingerprint.syntax import Chain, bindings

Namespace = dict[str, Any]


class Variable(NamedTuple):
    """A name in a module or a class."""

    name: str
    value: Any
    home: Namespace  # of the module
    owner: type | None = None

    @property
    def identity(self) -> tuple[str, int]:
        """The same in each module that imports it."""
        return self.name, id(self.value)


class Scope:
    def __init__(
        self,
        namespace: Namespace,
        global_names: Collection[str],
        imports: Iterable[ast.Import | ast.ImportFrom] = (),
    ) -> None:
        self.namespace, self.global_names = namespace, global_names
        self.imported: dict[str, list[Chain]] = {}  # a `try` may import one name in two ways
        for statement in imports:
            for alias in statement.names:
                path = alias.name.split(".")
                if isinstance(statement, ast.ImportFrom):
                    path = [*imported_module(statement, namespace).split("."), alias.name]
                elif not alias.asname:
                    path = path[:1]
                self.imported.setdefault(alias.asname or path[-1], []).append(tuple(path))
        self.names = frozenset([*global_names, *self.imported])

    def look_up(self, names: Chain) -> list[tuple[Variable | str, Chain]]:
        """What a dotted name starts with, once past any modules, and its remaining attributes.

        A string is the name of something in a library. A local name or a builtin gives nothing.
        """
        first, rest = names[0], names[1:]
        found = [_from_import((*path, *rest)) for path in self.imported.get(first, ())]
        if first in self.global_names and first in self.namespace and not is_dunder(first):
            found.append(
                _past_modules(Variable(first, self.namespace[first], self.namespace), rest)
            )
        return found


def imported_module(statement: ast.ImportFrom, namespace: Namespace) -> str:
    name = "." * statement.level + (statement.module or "")
    with suppress(ImportError):
        return resolve_name(name, namespace.get("__package__"))
    return name.lstrip(".")


def is_dunder(name: str) -> bool:
    return name.startswith("__")


def is_own(value: object) -> bool:
    """Whether it is a function, class or instance from outside the libraries, or wraps one."""
    kind = value if inspect.isfunction(value) or inspect.isclass(value) else type(value)
    return not is_library(module_of(kind)) or written(value) is not None


def own_module(name: str) -> ModuleType | None:
    return _import(name) if name and not is_library(name) else None


def origin(variable: Variable) -> tuple[Namespace, list[ast.stmt]]:
    """The statements that make a variable, and the module that they are in."""
    name, _, home, owner = variable
    body = parsed(home.get("__file__") or "").body
    for outer in owner.__qualname__.split(".") if owner else ():
        classes = [node for node in body if isinstance(node, ast.ClassDef) and node.name == outer]
        body = classes[-1].body if classes else []
    match statements := list(bindings(body, name)):
        case [ast.ImportFrom() as statement, *_]:
            module = own_module(imported_module(statement, home))
            alias = next(alias for alias in statement.names if (alias.asname or alias.name) == name)
            if module and vars(module) is not home:
                return origin(variable._replace(name=alias.name, home=vars(module), owner=None))
    return home, statements


def _from_import(names: Chain) -> tuple[Variable | str, Chain]:
    # A library may take seconds to import. One that is not loaded has not been patched either.
    module = sys.modules.get(names[0]) if is_library(names[0]) else _import(names[0])
    if module is None:
        return ".".join(names), ()
    return _past_modules(Variable(names[0], module, {}), names[1:])


def _past_modules(found: Variable, rest: Chain) -> tuple[Variable | str, Chain]:
    if isinstance(found.value, ModuleType) and is_library(found.value.__name__):
        return _in_library(found.value, rest), ()
    if not isinstance(found.value, ModuleType) or not rest:
        return found, rest
    module, name = found.value, rest[0]
    try:
        value = getattr(module, name)
    except AttributeError:
        value = _import(f"{module.__name__}.{name}")
    return _past_modules(Variable(name, value, vars(module)), rest[1:])


def _in_library(module: ModuleType, names: Chain) -> Variable | str:
    """Its name, unless the user has put something of their own there."""
    value: Any = module
    for name in names:
        if not isinstance(value, ModuleType):
            break
        home, value = vars(value), vars(value).get(name)
        if callable(value) and is_own(value):
            return Variable(name, value, home)
    return ".".join([module.__name__, *names])


def _import(name: str) -> ModuleType | None:
    with suppress(ImportError):  # the function may do without it, or never get there
        return import_module(name)
    return None
