"""An ONNX network from another program: what it takes, what it gives, and running it as it is."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehreid.errors import InputError
from vehreid.inference.batches import Pixels
from vehreid.inference.model import Array
from vehreid.inference.onnx_model import MAX_BYTES, fixed, in_batches_of, is_sealed, start_session
from vehreid.models.imported import ImportedArchitecture

# isort: split
import onnx  # after the module that says how to install it
from onnx import external_data_helper, numpy_helper, version_converter

OLDEST_OPSET = 7  # that ONNX Runtime runs
_IMAGE_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


class ForeignNetwork:
    def __init__(self, path: Path) -> None:
        self.path, self.model = path, _read(path)
        try:
            self._session = start_session(self.model.SerializeToString())
        except Exception as error:  # ONNX Runtime's errors have no base of their own
            raise InputError(f"ONNX Runtime cannot open it: {error}") from None
        inputs = self._session.get_inputs()
        shape = list(map(fixed, inputs[0].shape or [None] * 4)) if len(inputs) == 1 else []
        self.channels_last = shape[3:] == [3]
        if self.channels_last:
            shape.insert(1, shape.pop())
        if len(shape) != 4 or shape[1] not in (3, None) or inputs[0].type not in _IMAGE_TYPES:
            taken = ", ".join(f"{node.name}: {node.type} {node.shape}" for node in inputs)
            raise InputError(f"it must take one batch of colour images, but it takes [{taken}].")
        self.input: str = inputs[0].name
        self.input_type = np.dtype(_IMAGE_TYPES[inputs[0].type])
        self.batch_size, _, self.height, self.width = shape

    def subtracted_mean(self) -> NDArray[Any] | None:
        """The constant that the graph's first step takes from the images, if that is its step."""
        graph = self.model.graph
        constants = {tensor.name: tensor for tensor in graph.initializer} | {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and node.attribute[0].name == "value"
        }
        for node in graph.node:
            if node.op_type == "Sub" and node.input[0] == self.input and node.input[1] in constants:
                return numpy_helper.to_array(constants[node.input[1]])
        return None

    def prepare(self, pixels: Pixels, architecture: ImportedArchitecture) -> NDArray[Any]:
        ordered = pixels[..., ::-1] if architecture.bgr else pixels
        values = (ordered / (255 / architecture.scale) - architecture.mean) / architecture.std
        laid_out = values if self.channels_last else values.transpose(0, 3, 1, 2)
        return np.ascontiguousarray(laid_out, self.input_type)

    def find_embedding(self, images: NDArray[Any], name: str | None) -> tuple[str, int]:
        """The name and the width of the output that holds one vector for each of the images."""
        try:
            return self._find_embedding(images, name)
        except InputError:
            if self.batch_size:
                raise
            self.batch_size = 1  # a traced graph often claims any length, and has 1 built in
            return self._find_embedding(images, name)

    def _find_embedding(self, images: NDArray[Any], name: str | None) -> tuple[str, int]:
        length = self.batch_size or len(images)
        outputs = self._run(np.resize(images, (length, *images.shape[1:])))
        widths = {key: width for key, value in outputs.items() if (width := _width(value, length))}
        if name in widths or (name is None and len(widths) == 1):
            chosen = name or next(iter(widths))
            return chosen, widths[chosen]
        given = ", ".join(f"{key} {list(np.shape(value))}" for key, value in outputs.items())
        problem = (
            "--embedding must name the output that is the embedding"
            if widths
            else "no output is one vector for each image"
        )
        raise InputError(f"{problem}. For a batch of {length}, its outputs are: {given}.")

    def embed(self, images: NDArray[Any], output: str) -> Array:
        def run(batch: NDArray[Any]) -> Array:
            return self._run(batch)[output].reshape(len(batch), -1).astype(np.float32)

        return in_batches_of(self.batch_size, run, images)

    def _run(self, images: NDArray[Any]) -> dict[str, Any]:
        names = [node.name for node in self._session.get_outputs()]
        try:
            return dict(zip(names, self._session.run(names, {self.input: images}), strict=True))
        except Exception as error:
            raise InputError(f"it fails on an input of {list(images.shape)}: {error}") from None


def _width(output: Any, images: int) -> int | None:
    """Of the vectors, if this is one for each image. Dimensions of length 1 count for nothing."""
    if not (isinstance(output, np.ndarray) and output.dtype.kind == "f"):
        return None
    *batch, width = output.squeeze().shape or (0,)
    return width if batch == ([images] if images > 1 else []) else None


def _read(path: Path) -> onnx.ModelProto:
    """With the weights that it keeps in other files, and in operators that ONNX Runtime has."""
    _require_small(path.stat().st_size)
    if is_sealed(content := path.read_bytes()):
        raise InputError("vehreid wrote it, so every command takes it as it is.")
    try:
        model = onnx.load_from_string(content)
        (opset,) = {each.version for each in model.opset_import if each.domain in ("", "ai.onnx")}
    except Exception:  # protobuf's
        raise InputError("it is damaged, or is not an ONNX file.") from None
    try:
        outside = filter(external_data_helper.uses_external_data, model.graph.initializer)
        lengths = [external_data_helper.ExternalDataInfo(each).length or 0 for each in outside]
        _require_small(len(content) + sum(lengths))
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(
            f"the weights that it keeps in other files cannot be read: {error}"
        ) from None
    try:
        is_old = opset < OLDEST_OPSET
        return version_converter.convert_version(model, OLDEST_OPSET) if is_old else model
    except Exception as error:
        raise InputError(f"its opset, {opset}, is too old. Export it again. {error}") from None


def _require_small(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError("with its weights, it is larger than the limit of 2 GB for one ONNX file.")
