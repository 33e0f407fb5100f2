"""An exported or imported model, run by ONNX Runtime without PyTorch."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from vehreid.errors import InputError
from vehreid.inference.batches import Images, Pixels
from vehreid.inference.header import METADATA_KEY, parse_header, refusal
from vehreid.inference.model import BATCH_SIZE, Array, Model

# Unless told before it loads, ONNX Runtime reports its use over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
try:
    import onnxruntime
except ModuleNotFoundError:
    raise InputError("ONNX needs the onnx extra: pip install onnx onnxruntime onnxscript") from None

INPUT, OUTPUT = "images", "embeddings"
MAX_BYTES = 2**31 - 1  # of any ONNX file that holds its own weights
# A last metadata entry, encoded as ONNX would, up to its value: the SHA-256 of all before it.
_SEAL = b"\x72\x52\x0a\x0evehreid_sha256\x12\x40"
_SEAL_LENGTH = len(_SEAL) + 64


def seal(content: bytes | memoryview) -> bytes:
    """What to append to an ONNX file so that any later change to it shows."""
    return _SEAL + hashlib.sha256(content).hexdigest().encode()


def is_sealed(content: bytes) -> bool:
    return content[-_SEAL_LENGTH:] == seal(memoryview(content)[:-_SEAL_LENGTH])


class OnnxModel(Model):
    suffix = ".onnx"

    def __init__(self, path: Path, device: str | None = None) -> None:
        if device not in (None, "cpu"):
            raise InputError(f"An ONNX model runs on the CPU. For {device}, use the model file.")
        self.path, self._session = path.absolute(), _open(path)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.header = parse_header(metadata.get(METADATA_KEY, ""), path)
        inputs = [(node.name, node.shape[1:]) for node in self._session.get_inputs()]
        outputs = [(node.name, len(node.shape)) for node in self._session.get_outputs()]
        if inputs != [(INPUT, [3, *self.architecture.image_size])] or outputs != [(OUTPUT, 2)]:
            raise refusal(path, "its graph is not the one that its header describes")
        self._batch_size = fixed(self._session.get_inputs()[0].shape[0])

    def embed_pixels(self, pixels: Pixels, mirror: bool = False) -> Array:
        if mirror:
            both = self.embed_pixels(pixels) + self.embed_pixels(pixels[:, :, ::-1])
            return both / np.linalg.norm(both, axis=1, keepdims=True).clip(min=1e-12)
        images = np.divide(pixels.transpose(0, 3, 1, 2), 255, dtype=np.float32, order="C")
        return in_batches_of(self._batch_size, self._run, images)

    def _run(self, images: Array) -> Array:
        return self._session.run([OUTPUT], {INPUT: images})[0]

    def viewpoints(self, images: Images, batch_size: int = BATCH_SIZE) -> NoReturn:
        raise InputError("An ONNX model only embeds. For viewpoints, use a model file.")

    def attention_maps(self, images: Images, batch_size: int = BATCH_SIZE) -> NoReturn:
        raise InputError("An ONNX model only embeds. For attention maps, use a model file.")


def fixed(dimension: int | str | None) -> int | None:
    """The length of a tensor's dimension, unless the graph leaves it open."""
    return dimension if isinstance(dimension, int) and dimension > 0 else None


def in_batches_of(
    length: int | None, run: Callable[[NDArray[Any]], Array], images: NDArray[Any]
) -> Array:
    """For a graph that may take batches of one length only. The last is filled up with repeats."""
    if length is None:
        return run(images)
    parts = np.split(images, range(length, len(images), length))
    full = (np.resize(part, (length, *images.shape[1:])) for part in parts)
    return np.concatenate(list(map(run, full)))[: len(images)]


def _open(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise refusal(path, "it is larger than ONNX's limit of 2 GB")
    content = path.read_bytes()
    if not is_sealed(content):
        raise refusal(
            path,
            "it is damaged, or is not as vehreid wrote it. A network from another program must "
            "first go through `vehreid import`, which records how its images are prepared.",
        )
    try:
        return start_session(content)
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        raise refusal(path, error) from None


def start_session(content: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures are raised, and need not be printed too
    # Idle threads would spin on the cores that decode the next batch.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A graph can name other files as its weights. None is found below a file.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    return onnxruntime.InferenceSession(
        content,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["ConstantFolding"],  # opening computes nothing, however large
    )
