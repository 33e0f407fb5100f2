"""Vehicle re-identification with VAMI and PSA."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vehreid.errors import InputError

if TYPE_CHECKING:
    from vehreid.gallery.gallery import Gallery
    from vehreid.inference.export import export
    from vehreid.inference.model import load
    from vehreid.scoring.evaluate import evaluate

__all__ = ["Gallery", "InputError", "evaluate", "export", "load"]

_HOMES = {
    "Gallery": "vehreid.gallery.gallery",
    "evaluate": "vehreid.scoring.evaluate",
    "export": "vehreid.inference.export",
    "load": "vehreid.inference.model",
}


def __getattr__(name: str) -> Any:
    """Heavy libraries load on first use."""
    if name not in _HOMES:
        raise AttributeError(f"module 'vehreid' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
