"""A gallery's own copy of its model: the model file, its ONNX export, or both."""

import logging
import shutil
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from vehreid.errors import InputError
from vehreid.files import replacing
from vehreid.gallery.store import GalleryStore
from vehreid.inference.model import Model, Trust, load

log = logging.getLogger(__name__)


def open_copy(folder: Path, digest: str, device: str | None, trust: Trust) -> Model:
    """The export if there is one that can run, as that starts sooner."""
    files = [folder / "model.safetensors", folder / "model.onnx"]
    if device in (None, "cpu") and find_spec("onnxruntime"):
        files.reverse()
    failures = list[str]()
    for file in filter(Path.is_file, files):
        try:
            model = load(file, device, trust=trust)
            _require_same(file, model.header.digest, digest)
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


def keep_copy(store: GalleryStore, model: Model) -> None:
    """Copy the model's file in, unless an intact copy is there."""
    copy = store.folder / f"model{model.suffix}"
    with store.writing_files():
        with suppress(OSError):
            if copy.read_bytes() == model.path.read_bytes():
                return
        with suppress(InputError):
            if _verified_digest(copy) == store.model:
                return
        with replacing(copy) as partial:
            shutil.copyfile(model.path, partial)
        try:  # the file may have been trained over since the model was loaded
            _require_same(model.path, _verified_digest(copy), store.model)
        except InputError:
            copy.unlink()
            raise


def _verified_digest(file: Path) -> str:
    """Builds no network, so it needs no trust."""
    if file.suffix == ".onnx":
        return load(file).header.digest
    from vehreid.inference.model_file import read_model  # an export needs no PyTorch

    return read_model(file)[0].digest


def _require_same(file: Path, digest: str, expected: str) -> None:
    if digest != expected:
        raise InputError(f"{file} is another model than the one that made the gallery's vectors.")
