"""Vehicle re-identification. These are the public names; heavy libraries load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vehreid.errors import InputError

if TYPE_CHECKING:
    from vehreid.components import Component
    from vehreid.data.sightings import Sightings
    from vehreid.distributed import whole_batch
    from vehreid.fingerprint import incidental
    from vehreid.gallery.gallery import Gallery
    from vehreid.inference.export import export
    from vehreid.inference.importing import import_onnx
    from vehreid.inference.model import load
    from vehreid.models.architecture import Architecture, BackboneConfig
    from vehreid.models.backbone import Backbone
    from vehreid.models.embedder import Embedder, on_blank_images, unit
    from vehreid.models.heads import classification_loss
    from vehreid.models.triplet import triplet_loss
    from vehreid.scoring.evaluate import evaluate
    from vehreid.scoring.standardising import CameraStatistics
    from vehreid.training.entry.python import setup, train
    from vehreid.training.stage.base import Stage
    from vehreid.training.stage.batch import Batch, Collect
    from vehreid.training.stage.settings import PixelStageSettings, StageSettings

_HOMES = {
    "Architecture": "vehreid.models.architecture",
    "Backbone": "vehreid.models.backbone",
    "BackboneConfig": "vehreid.models.architecture",
    "Batch": "vehreid.training.stage.batch",
    "CameraStatistics": "vehreid.scoring.standardising",
    "Collect": "vehreid.training.stage.batch",
    "Component": "vehreid.components",
    "Embedder": "vehreid.models.embedder",
    "Gallery": "vehreid.gallery.gallery",
    "PixelStageSettings": "vehreid.training.stage.settings",
    "Sightings": "vehreid.data.sightings",
    "Stage": "vehreid.training.stage.base",
    "StageSettings": "vehreid.training.stage.settings",
    "classification_loss": "vehreid.models.heads",
    "evaluate": "vehreid.scoring.evaluate",
    "export": "vehreid.inference.export",
    "import_onnx": "vehreid.inference.importing",
    "incidental": "vehreid.fingerprint",
    "load": "vehreid.inference.model",
    "on_blank_images": "vehreid.models.embedder",
    "setup": "vehreid.training.entry.python",
    "train": "vehreid.training.entry.python",
    "triplet_loss": "vehreid.models.triplet",
    "unit": "vehreid.models.embedder",
    "whole_batch": "vehreid.distributed",
}
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vehreid' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
