"""Finding the source of code that is loaded. Its file may have been edited since, or not exist."""

import ast
import dis
import linecache
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_GLOBAL_STEPS = {"LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME"}


def definition(function: FunctionType) -> Definition | None:
    """The source of a function, if there is one that compiles to the code that it runs."""
    return _definition(function, function.__code__)


@cache  # so that editing a file during a sweep leaves the keys of the loaded code alone
def _definition(function: FunctionType, code: CodeType) -> Definition | None:
    tree, wanted = parsed(code.co_filename), _unplaced(code)
    # A notebook compiles each statement by itself, which gives other instructions.
    for part in (tree, *tree.body):
        for candidate in _compiled(part).get(code.co_name, ()):
            if _unplaced(candidate) == wanted:
                found = _definitions(tree)[candidate.co_name, candidate.co_firstlineno]
                return found[0] if len(found) == 1 else None  # as with two lambdas on one line
    return None


def parsed(file: str) -> ast.Module:
    linecache.checkcache(file)
    return _parse("".join(linecache.getlines(file)))


@cache
def global_names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The names that it looks up in its module, and those of them that it assigns."""
    steps = [step for step in _instructions(code) if step.opname in _GLOBAL_STEPS]
    rebound = (step.argval for step in steps if step.opname == "STORE_GLOBAL")
    return frozenset(step.argval for step in steps), frozenset(rebound)


def mentioned(code: CodeType) -> list[tuple[str, ...]]:
    """Each global name that it loads, with the attributes that follow."""
    found: list[tuple[str, ...]] = []
    follows = False
    for step in _instructions(code):
        if step.opname in _GLOBAL_STEPS:
            found.append((step.argval,))
            follows = True
        elif follows := follows and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            found[-1] += (step.argval,)
    return found


def imports(code: CodeType) -> list[str]:
    return [step.argval for step in _instructions(code) if step.opname == "IMPORT_NAME"]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    steps = (step for part in _within(code) for step in dis.get_instructions(part))
    return (step for step in steps if step.opname != "EXTENDED_ARG")


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


def _unplaced(code: CodeType) -> CodeType:
    constants = tuple(_unplaced(c) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_firstlineno=1, co_linetable=b"", co_consts=constants)


@cache
def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError:  # in the middle of an edit
        return ast.Module([], [])


@cache
def _compiled(part: ast.Module | ast.stmt) -> dict[str, list[CodeType]]:
    tree = part if isinstance(part, ast.Module) else ast.Module([part], [])
    try:
        with warnings.catch_warnings(action="ignore"):
            module = compile(tree, "", "exec", dont_inherit=True)
    except SyntaxError:
        return {}
    by_name = defaultdict(list)
    for code in _within(module):
        by_name[code.co_name].append(code)
    return by_name


@cache
def _definitions(tree: ast.Module) -> dict[tuple[str, int], list[Definition]]:
    """By name and first line, as code objects have them."""
    found: dict[tuple[str, int], list[Definition]] = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found["<lambda>", node.lineno].append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = node.decorator_list[0] if node.decorator_list else node
            found[node.name, first.lineno].append(node)
    return found
