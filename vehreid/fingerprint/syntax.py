"""What matters of a function's source: no docstrings, annotations or messages."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from vehreid.fingerprint.marks import digest

_MESSAGE = re.compile(
    r"print|(.*\.)?_*(log|logger|logging|warnings|console)"
    r"\.(debug|info|warn|warning|error|exception|critical|print)",
    re.IGNORECASE,
)
_UNUSED_FIELDS = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}
_MUTATORS = {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove"}
_MUTATORS |= {"setdefault", "update", "add_", "copy_", "mul_", "zero_"}

Chain = tuple[str, ...]  # ("a", "b", "c") stands for a.b.c


@cache
def outline(
    node: ast.AST, outer_names: frozenset[str], showing: frozenset[Chain], has_cast: bool
) -> tuple[str, list[Chain]]:
    """A digest of a function or statement, with a gap for each outer name, and those names.

    Text that is passed to the callables in `showing` is only shown to the user.
    """
    convert = _Outline(outer_names, showing, has_cast, facts(node).unused)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return digest(convert([*node.decorator_list, node.args, *node.body])), convert.gaps
    return digest(convert(node)), convert.gaps


@dataclass(frozen=True)
class _Outline:
    """Turns syntax into lists and strings that do not depend on the version of Python."""

    outer_names: frozenset[str]
    showing: frozenset[Chain]
    has_cast: bool  # whether `cast` is typing's, whose first argument is an annotation
    unused: frozenset[str]
    gaps: list[Chain] = field(default_factory=list)

    def __call__(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self(item) for item in node if not self._is_idle(item)]
        if not isinstance(node, ast.AST):
            return ascii(node)
        if (names := chain(node)) and names[0] in self.outer_names:
            self.gaps.append(names)
            return "gap"
        match node:
            case ast.Raise(exc=ast.Call(func=kind)):
                return ["Raise", chain(kind)]
            case ast.Assert():
                return ["Assert", self(node.test)]
            case ast.Call(func=ast.Name(id="cast"), args=[_, value]) if self.has_cast:
                return self(value)
            case ast.AnnAssign(value=ast.expr() as value):
                return self(ast.Assign([node.target], value))
            case ast.Call() if chain(node.func) in self.showing:
                given = [value for value in node.args if not _is_text(value)]
                named = [keyword for keyword in node.keywords if not _is_text(keyword.value)]
                node = ast.Call(node.func, given, named)
        fields = [
            [name, self(part)]
            for name in node._fields
            if name not in _UNUSED_FIELDS and (part := getattr(node, name, None)) is not None
        ]
        return [type(node).__name__, *(pair for pair in fields if pair[1] != [])]

    def _is_idle(self, node: Any) -> bool:
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant()) | ast.AnnAssign(value=None):
                return True
            case ast.Import() | ast.ImportFrom():  # what they bring counts where it is used
                return True
            case ast.Assign(targets=[ast.Name(id=name)]):
                return name in self.unused and _is_text(node.value)
            case ast.If() if all(map(self._is_idle, node.body + node.orelse)):
                acts = ast.Call | ast.NamedExpr
                return not any(isinstance(part, acts) for part in ast.walk(node.test))
        return _is_message(node)


@dataclass(frozen=True)
class Facts:
    imports: list[ast.Import | ast.ImportFrom] = field(default_factory=list)
    changed: set[Chain] = field(default_factory=set)  # attributes assigned, and all of `mutated`
    mutated: set[Chain] = field(default_factory=set)  # changed in place
    callees: set[Chain] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    decorator_arguments: frozenset[str] = frozenset()
    unused: frozenset[str] = frozenset()  # local names that only messages read


NO_FACTS = Facts()


@cache
def facts(function: ast.AST) -> Facts:
    found, assigned, read = Facts(), set(), set()
    for node in _meaningful(function):
        match node:
            case ast.Name(ctx=ast.Load()):
                read.add(node.id)
            case ast.Name():
                assigned.add(node.id)
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                found.changed.add(chain(node, loosely=True))
            case ast.Subscript(ctx=ast.Store() | ast.Del()):
                found.mutated.add(chain(node, loosely=True))
            case ast.Call(func=ast.Attribute(attr=method, value=owner)) if method in _MUTATORS:
                found.mutated.add(chain(owner, loosely=True))
            case ast.Call() if callee := chain(node.func):
                found.callees.add(callee)
            case ast.Global():
                read.update(node.names)
            case ast.Nonlocal():
                read.update(node.names)
                found.nonlocals.update(node.names)
            case ast.ClassDef():  # what it assigns is read as attributes
                read.update(names_in(node))
            case ast.Import() | ast.ImportFrom():
                found.imports.append(node)
    calls = (node for node in getattr(function, "decorator_list", ()) if isinstance(node, ast.Call))
    arguments = (part for call in calls for part in (*call.args, *call.keywords))
    return replace(
        found,
        changed=(found.changed | found.mutated) - {()},
        decorator_arguments=frozenset(name for part in arguments for name in names_in(part)),
        unused=frozenset(assigned - read if isinstance(function, ast.FunctionDef) else ()),
    )


@cache
def names_in(node: ast.AST) -> frozenset[str]:
    return frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def bindings(statements: list[ast.stmt], name: str) -> Iterator[ast.stmt]:
    """Those of a module's or a class's statements that assign, import or set up `name`."""
    for statement in statements:
        targets: list[ast.expr] = []
        match statement:
            case ast.Assign():
                targets = [
                    part for whole in statement.targets for part in getattr(whole, "elts", [whole])
                ]
            case ast.AnnAssign() | ast.AugAssign():
                targets = [statement.target]
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                targets = [method]
            case ast.ImportFrom():
                targets = [ast.Name(alias.asname or alias.name) for alias in statement.names]
            case ast.If() | ast.Try() | ast.For() if "__name__" not in names_in(statement):
                yield from bindings(statement.body + statement.orelse, name)
        if any(chain(target, loosely=True)[:1] == (name,) for target in targets):
            yield statement


def chain(node: ast.AST, loosely: bool = False) -> Chain:
    """Empty for anything but a dotted name. Read `loosely`, a[0].b and a().b are a.b too."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (owner := chain(node.value, loosely)):
        return (*owner, node.attr)
    if loosely and isinstance(node, ast.Subscript | ast.Call):
        return chain(node.func if isinstance(node, ast.Call) else node.value, loosely)
    return ()


def _meaningful(node: ast.AST) -> Iterator[ast.AST]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, ast.Assert):
            waiting.append(node.test)
        elif not isinstance(node, ast.Raise) and not _is_message(node):
            waiting += ast.iter_child_nodes(node)


def _is_message(node: Any) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Call)
        and bool(_MESSAGE.fullmatch(".".join(chain(node.value.func, loosely=True))))
        and not any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))
    )


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr():
            return True
        case ast.BinOp(left=text) | ast.IfExp(body=text):
            return _is_text(text)
    return False
