"""Digests of settings and of source code, for cache keys."""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

PACKAGE = Path(__file__).parent
# These declare settings for both methods. The values go into a key; the declarations need not.
_DECLARATIONS = {"vehreid.models.architecture", "vehreid.training.settings"}


def digest(*values: object) -> str:
    """A short digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def incidental(code: T) -> T:
    """Mark a function or class that cannot change a result, so that no key depends on it."""
    return code


def code_digests(*roots: object) -> dict[str, str]:
    """Digests, by name, of these classes, functions and instances, and of the code that they use.

    Comments, docstrings and layout do not count.
    """
    digests: dict[str, str] = {}
    named = (root if isinstance(root, str) else getattr(root, "__module__", "") for root in roots)
    waiting = set(filter(_source_file, named))
    while waiting:
        module = waiting.pop()
        digests[module], imports = _read(module)
        waiting |= imports - digests.keys() - _DECLARATIONS
    return digests


def _source_file(module: str) -> Path | None:
    package, *parts = module.split(".")
    path = PACKAGE.joinpath(*parts)
    files = (
        (path / "__init__.py", path.with_suffix(".py")) if package == PACKAGE.name and parts else ()
    )
    return next((file for file in files if file.is_file()), None)


@cache  # read once, so that an edit during a sweep cannot put a new key on code already loaded
def _read(module: str) -> tuple[str, frozenset[str]]:
    file = _source_file(module)
    assert file, module
    tree = ast.parse(file.read_bytes())
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return digest(ast.unparse(tree)), frozenset(filter(_source_file, names))
