"""Following live objects to all the code that they can run.

Each function, class and module-level value gets an entry, in which the others stand by name. So an
edit changes only the entry that it is in, and moving code to another file changes none.
"""

import ast
import inspect
import sys
from collections import Counter, deque
from collections.abc import Hashable
from enum import Enum
from functools import cached_property
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

from vehreid.fingerprint import contents, source
from vehreid.fingerprint.libraries import PACKAGE, is_library, module_of, public_name, release
from vehreid.fingerprint.marks import digest, incidental, is_incidental
from vehreid.fingerprint.scope import Scope, Variable, is_dunder, is_own, origin, own_module
from vehreid.fingerprint.syntax import NO_FACTS, Chain, facts, names_in, outline

_SHOWN_IN_FULL = {"dtype", "device", "memory_format", "Pattern", "Fraction", "Decimal"}


@incidental
def code_digests(*roots: object) -> dict[str, str]:
    """Digests, by name, of these functions and classes and of all the code that they use.

    An instance stands for its class and for the code that it holds. Its other values are settings,
    which are the caller's to put in a key.
    """
    walk = _Walk()
    for root in roots:
        if isinstance(root, str):
            raise TypeError(f"code_digests takes the code itself, not the name {root}")
        walk.add_root(root)
    return walk.finish()


class _Walk:
    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.labels: dict[Hashable, str] = {}
        self.namesakes: Counter[str] = Counter()
        self.code: deque[tuple[str, Any]] = deque()
        # These wait for all the code, which tells the constants from the caches and counters.
        self.variables: deque[tuple[str, Variable]] = deque()
        self.state: set[tuple[str, int]] = set()
        self.roots: dict[int, object] = {}
        self.open: list[int] = []  # the objects being described, for some hold themselves
        self.in_user_code = True

    def add_root(self, root: Any) -> None:
        if type(root) in contents.ATOMS or is_incidental(root) or id(root) in self.roots:
            return
        self.roots[id(root)] = root
        if isinstance(root, MethodType):
            parts = [root.__func__, root.__self__]
        elif _is_code(root):
            self._describe(root)
            parts = []
        else:
            parts = [type(root), *contents.contents(root).values()]
        for part in parts:
            self.add_root(part)

    def finish(self) -> dict[str, str]:
        while self.code or self.variables:
            label, item = self.code.popleft() if self.code else self.variables.popleft()
            if description := self._entry(item):
                self.digests[label] = digest(description)
        return dict(sorted(self.digests.items()))

    def _entry(self, item: Any) -> Any:
        home = item.home.get("__name__", "") if isinstance(item, Variable) else module_of(item)
        self.in_user_code = home.partition(".")[0] != PACKAGE
        if isinstance(item, Variable):
            return self._variable(item)
        return self._class(item) if inspect.isclass(item) else self._function(item)

    def _function(self, function: FunctionType) -> Any:
        node = source.definition(function)
        known = facts(node) if node else NO_FACTS
        read, rebound = source.global_names(function.__code__)
        read = read | known.decorator_arguments
        scope = Scope(function.__globals__, read, known.imports)
        for names in known.changed | {(name,) for name in rebound}:
            for found, rest in scope.look_up(names):
                if isinstance(found, Variable) and len(rest) < 2:
                    self._note_state(found, rest, in_place=names in known.mutated)

        given = contents.defaults(function) | contents.closure(function)
        values = {
            name: self._describe(value)
            for name, value in sorted(given.items())
            if name not in known.nonlocals
            and not ((name,) in known.mutated and contents.is_container(value))
        }
        if node is None:
            mentioned = source.mentioned(function.__code__)
            uses = [self._refer(scope, names) for names in mentioned]
            modules = [
                self._describe(own_module(name)) for name in source.imports(function.__code__)
            ]
            return [self._describe(function.__code__), uses, modules, values]
        return [self._source(node, scope), values]

    def _class(self, cls: type) -> Any:
        home = getattr(sys.modules.get(cls.__module__), "__dict__", {"__name__": cls.__module__})
        for _, known in contents.method_facts(cls):
            for names in known.changed:
                in_place = names in known.mutated
                if names[:-1] in (("cls",), ("type",)) or (names[:-1] == ("self",) and in_place):
                    self._note_state(Variable("", cls, home), names[1:], in_place)
        members = {
            name: self._stand_in(Variable(name, member, home, cls))
            for name, member in sorted(contents.members(cls).items())
            if not is_incidental(member) and not is_incidental(contents.written(member))
        }
        bases = [self._describe(base) for base in (*cls.__bases__, type(cls))]
        for nested in contents.nested_settings(cls):
            self._describe(nested)
        if contents.is_settings(cls) and not members:  # its values say it all
            return None
        return [bases, members, list(vars(cls).get("__dataclass_fields__", ()))]

    def _variable(self, variable: Variable) -> Any:
        """By its value, and by the statements that made it where the value does not tell all."""
        home, statements = origin(variable)
        names = {name for statement in statements for name in names_in(statement)}
        varies = variable.identity in self.state or "__file__" in names
        if not varies and type(variable.value) in contents.ATOMS:
            return self._describe(variable.value)
        scope = Scope(home, names - {variable.name})
        made = [self._source(statement, scope) for statement in statements]
        return [made, None if varies else self._describe(variable.value)]

    def _note_state(self, found: Variable, attribute: Chain, in_place: bool) -> None:
        if attribute:
            value = inspect.getattr_static(found.value, attribute[0], None)
            found = Variable(attribute[0], value, found.home)
        if not in_place or contents.is_container(found.value):
            self.state.add(found.identity)

    def _source(self, node: ast.AST, scope: Scope) -> Any:
        def shows_text(callee: Chain) -> bool:
            found = [item.value for item, _ in scope.look_up(callee) if isinstance(item, Variable)]
            return callee[-1].endswith("Error") or any(map(is_incidental, found))

        showing = frozenset(filter(shows_text, facts(node).callees))
        shape, gaps = outline(node, scope.names, showing, scope.namespace.get("cast") is cast)
        meanings = {names: self._refer(scope, names) for names in dict.fromkeys(gaps)}
        return [shape, [meanings[names] for names in gaps]]

    def _refer(self, scope: Scope, names: Chain) -> Any:
        meanings = [
            [self._in_library(found) if isinstance(found, str) else self._stand_in(found), *rest]
            for found, rest in scope.look_up(names)
        ]
        return meanings or names

    def _stand_in(self, variable: Variable) -> Any:
        name, value, _, owner = variable
        if variable.identity not in self.state and (_is_code(value) or is_incidental(value)):
            return self._describe(value)
        if owner is None:
            return self._label(variable.identity, name, self.variables, variable)
        return self._label((id(owner), name), f"{owner.__name__}.{name}", self.variables, variable)

    def _label(self, key: Hashable, name: str, queue: deque[tuple[str, Any]], item: Any) -> str:
        if key not in self.labels:
            self.namesakes[name] += 1
            count = self.namesakes[name]
            self.labels[key] = name if count == 1 else f"{name} ({count})"
            queue.append((self.labels[key], item))
        return self.labels[key]

    def _in_library(self, name: str) -> str:
        package = name.partition(".")[0]
        if self.in_user_code and (version := release(package)):
            self.digests[f"{package} (version)"] = version
        return name

    def _describe(self, value: Any) -> Any:
        """`value` in JSON's terms. The code in it is queued, and stands there by its label."""
        if is_incidental(value):
            return "incidental"
        if type(value) in contents.ATOMS:
            return ascii(value)
        if id(value) in self.open:
            return ["outer", self.open.index(id(value))]
        self.open.append(id(value))
        description = self._describe_code(value) if _is_code(value) else self._describe_data(value)
        self.open.pop()
        return description

    def _describe_code(self, code: Any) -> Any:
        match code:
            case type() if issubclass(code, BaseException):
                return code.__name__
            case FunctionType() | type() if not is_library(module_of(code)):
                return self._label(
                    id(code), code.__qualname__.replace("<locals>.", ""), self.code, code
                )
            case ModuleType() if is_library(code.__name__):
                return self._in_library(code.__name__)
            case ModuleType():  # any name may be looked up; submodules vary with others' imports
                return {
                    name: self._stand_in(Variable(name, value, vars(code)))
                    for name, value in sorted(vars(code).items())
                    if not is_dunder(name) and not isinstance(value, ModuleType)
                }
            case property():
                return self._describe([code.fget, code.fset, code.fdel])
            case cached_property():
                return self._describe([code.func])
            case staticmethod() | classmethod() | MethodType():
                return self._describe([code.__func__, getattr(code, "__self__", None)])
        own = {id(part): part for part in contents.decorated(code) if is_own(part)}
        return self._describe(list(own.values())) if own else self._in_library(public_name(code))

    def _describe_data(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, self._describe(value.co_consts)]
        if isinstance(value, PurePath):
            return value.name
        kind = self._describe(type(value))
        if isinstance(value, Enum):
            return [kind, value.name, self._describe(value.value)]
        if contents.is_array(value):
            return [kind, self._describe(contents.array_contents(value))]
        if isinstance(value, contents.ATOMS) or _SHOWN_IN_FULL & {
            c.__name__ for c in type(value).__mro__
        }:
            return [kind, ascii(value)]
        changing = () if contents.is_container(value) else contents.changing_attributes(type(value))
        return [
            kind,
            [
                [self._describe(key), self._describe(part)]
                for key, part in contents.contents(value).items()
                if key not in changing and (key, id(part)) not in self.state
            ],
        ]


def _is_code(value: Any) -> bool:
    kinds = (type, ModuleType, property, cached_property, staticmethod, classmethod)
    if isinstance(value, kinds) or inspect.isfunction(value) or inspect.ismethod(value):
        return True
    # What is written in C, such as `torch.tanh`, `numpy.exp` and what `functools.cache` returns
    return callable(value) and is_library(module_of(type(value))) and hasattr(value, "__name__")
