"""Telling installed libraries, which count by name and version, from code that has to be read."""

import json
import sys
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType

from vehreid.fingerprint.marks import digest

PACKAGE = __name__.partition(".")[0]
_STANDARD_LIBRARY = Path(json.__file__).parents[1]
_BINDINGS = ("_cython", "pybind11_builtins")  # where the types of compiled functions claim to be
# What every job runs on. Upgrading these alone leaves the stored stages in use.
_FOUNDATION = {
    *("torch", "torchvision", "torchmetrics", "pytorch_lightning", "lightning_fabric"),
    *("lightning", "numpy", "PIL", "pydantic", "typing_extensions"),
}


def module_of(code: object) -> str:
    """Where a function or class was written. A wrapper's `__module__` is that of what it wraps."""
    if isinstance(code, FunctionType):
        return str(code.__globals__.get("__name__", ""))
    module = getattr(code, "__module__", None)
    return module if isinstance(module, str) and not module.startswith(_BINDINGS) else "builtins"


def is_library(module: str) -> bool:
    """False for this package, the working folder, an editable install and a notebook."""
    return _is_library(module.partition(".")[0])


def public_name(code: object) -> str:
    """A library's function or class, without the private modules that move between versions."""
    package, *path = module_of(code).split(".")
    if package in sys.stdlib_module_names:
        path = []
    name = getattr(code, "__qualname__", None) or getattr(code, "__name__", "")
    public = [part for part in path if not part.startswith("_")]
    return ".".join([package, *public, name.rpartition(".")[2]])


@cache
def release(package: str) -> str | None:
    """What tells the releases of an installed package apart, if they count."""
    if package in _FOUNDATION or package in sys.stdlib_module_names:
        return None
    try:
        found = [metadata.distribution(package)]
    except metadata.PackageNotFoundError:
        names = metadata.packages_distributions().get(package, [])
        found = [metadata.distribution(name) for name in sorted(set(names))]
    # People install their own edited package again under the same version.
    sources = sorted(
        file.hash.value
        for distribution in found
        for file in distribution.files or ()
        if file.hash and file.suffix == ".py"
    )
    return digest([distribution.version for distribution in found], sources)


def _is_library(package: str) -> bool:
    if package in (PACKAGE, "__main__", ""):
        return False
    if package in _FOUNDATION:
        return True
    module = sys.modules.get(package)
    spec = getattr(module, "__spec__", None) if module else find_spec(package)
    if spec is None:
        return package in sys.stdlib_module_names
    return _is_installed(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))


@cache
def _is_installed(origin: str) -> bool:
    path = Path(origin)
    return (
        origin in ("built-in", "frozen")
        or path.is_relative_to(_STANDARD_LIBRARY)
        or bool({"site-packages", "dist-packages"} & set(path.parts))
    )
