"""A gallery's own copy of its model: the model file, its ONNX export, or both."""

import logging
import shutil
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from vehreid.errors import InputError
from vehreid.files import replacing
from vehreid.gallery.store import GalleryStore
from vehreid.inference.model import Model

log = logging.getLogger(__name__)

Load = Callable[[Path, str | None], Model]  # from a file and a device


def open_copy(folder: Path, digest: str, device: str | None, load: Load) -> Model:
    """The export if there is one that can run, as that starts sooner."""
    files = [folder / "model.safetensors", folder / "model.onnx"]
    if device in (None, "cpu") and find_spec("onnxruntime"):
        files.reverse()
    failures = list[str]()
    for file in filter(Path.is_file, files):
        try:
            model = _load_checked(file, digest, device, load)
        except InputError as error:
            failures.append(str(error))
            continue
        for failure in failures:
            log.warning("%s\n%s is used instead.", failure, file.name)
        return model
    raise InputError(
        f"{failures[0] if failures else f'{folder} lacks its model.'}\n"
        "If the gallery's copy of its model is damaged or missing, "
        "`vehreid index` with the original copies it in again."
    )


def keep_copy(store: GalleryStore, model: Model, load: Load) -> None:
    """Copy the model's file in, unless an intact copy is there."""
    copy = store.folder / f"model{model.suffix}"
    with store.writing_files():
        with suppress(OSError):
            if copy.read_bytes() == model.path.read_bytes():
                return
        with suppress(InputError):
            _load_checked(copy, store.model, "cpu", load)
            return
        with replacing(copy) as partial:
            shutil.copyfile(model.path, partial)
        try:  # the file may have been trained over since the model was loaded
            _load_checked(copy, store.model, "cpu", load)
        except InputError:
            copy.unlink()
            raise


def _load_checked(file: Path, digest: str, device: str | None, load: Load) -> Model:
    model = load(file, device)
    if model.header.digest != digest:
        raise InputError(f"{file} is another model than the one that made the gallery's vectors.")
    return model
