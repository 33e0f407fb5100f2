"""A trained model, as users hold it. Only the library that runs it is imported."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from vehreid.errors import InputError
from vehreid.inference.batches import Images, Pixels, as_list, batches
from vehreid.inference.header import Header
from vehreid.job_files import MODEL
from vehreid.models.architecture import Architecture

PathLike = str | os.PathLike[str]
Array = NDArray[np.float32]
Trust = str | Iterable[str]  # modules or packages whose code a model file may be built from

BATCH_SIZE = 64


class Model(ABC):
    """Takes paths, PIL images or uint8 RGB arrays, of any size."""

    suffix: ClassVar[str]  # of its kind of file
    path: Path
    header: Header

    @abstractmethod
    def __init__(self, path: Path, device: str | None = None) -> None: ...

    @property
    def architecture(self) -> Architecture:
        return self.header.model

    def embed(self, images: Images, mirror: bool = False, batch_size: int = BATCH_SIZE) -> Array:
        """One unit vector per image. `mirror` averages it with that of the mirror image."""
        return self._apply(partial(self.embed_pixels, mirror=mirror), images, batch_size)

    @abstractmethod
    def embed_pixels(self, pixels: Pixels, mirror: bool = False) -> Array:
        """`embed` for one batch that is already of the model's image size."""

    @abstractmethod
    def viewpoints(self, images: Images, batch_size: int = BATCH_SIZE) -> list[str]:
        """The side that F-Net takes each image to show."""

    @abstractmethod
    def attention_maps(self, images: Images, batch_size: int = BATCH_SIZE) -> Array:
        """(image, map, row, column): VAMI's map for each of its views, or PSA's one."""

    def _apply(self, function: Callable[[Pixels], Array], images: Images, batch_size: int) -> Array:
        size, results = self.architecture.image_size, []
        for batch in batches(as_list(images), size, batch_size):
            if batch.unreadable:
                raise InputError("\n".join(batch.unreadable.values()))
            results.append(function(batch.pixels))
        if not results:  # one blank image tells how wide the empty result is
            return function(np.zeros((1, *size, 3), np.uint8))[:0]
        return np.concatenate(results)


def load(
    path: PathLike, device: str | None = None, exact: bool = False, trust: Trust = ()
) -> Model:
    """Open a model file, its ONNX export, or a network that `import_onnx` wrote.

    A model file runs on a GPU if there is one, and in bf16 where that is faster, unless it is
    to be `exact`. An export always is. A model file that is built from the user's own code
    opens only if `trust` names its modules.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a model file, such as {file / MODEL}")
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    if file.suffix.lower() == ".onnx":
        from vehreid.inference.onnx_model import OnnxModel

        return OnnxModel(file, device)
    from vehreid.inference.torch_model import TorchModel

    return TorchModel(file, device, exact, trust)
