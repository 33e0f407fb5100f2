"""Writing a model as ONNX, once the result is known to embed as PyTorch does."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from vehreid.errors import InputError
from vehreid.files import replacing
from vehreid.inference.header import METADATA_KEY
from vehreid.inference.model import Model, PathLike, Trust
from vehreid.inference.onnx_model import INPUT, OUTPUT, OnnxModel, seal
from vehreid.inference.torch_model import TorchModel

OPSET = 18
TRACED_BATCH = 2
CHECKED_BATCHES = (1, 5)
TOLERANCE = 1e-3  # as a distance between unit vectors


def export(model: PathLike, output: PathLike, trust: Trust = ()) -> float:
    """Returns the largest distance found between the export's embeddings and PyTorch's."""
    source, target = Path(model).expanduser(), Path(output).expanduser()
    if source.suffix.lower() == OnnxModel.suffix or target.suffix.lower() != OnnxModel.suffix:
        raise InputError("Export takes a model file, and then a name that ends in .onnx.")
    original = TorchModel(source, "cpu", exact=True, trust=trust)
    try:
        content = _to_onnx(original)
    except (torch.onnx.OnnxExporterError, ModuleNotFoundError) as error:
        raise InputError(f"PyTorch cannot export {source}: {error}") from error
    with replacing(target) as partial:
        partial.write_bytes(content + seal(content))
        difference = _difference(original, OnnxModel(partial))
        if not difference <= TOLERANCE:  # NaN fails too
            raise InputError(
                f"{target} was not written: its embeddings would be {difference:.2g} from "
                f"PyTorch's, and the limit is {TOLERANCE}."
            )
    return difference


def _to_onnx(model: TorchModel) -> bytes:
    with _quiet_exporter():
        program = torch.onnx.export(
            model.network.to(memory_format=torch.contiguous_format),
            (torch.zeros(TRACED_BATCH, 3, *model.architecture.image_size),),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props[METADATA_KEY] = model.header.to_json()
    return program.model_proto.SerializeToString()


def _difference(original: Model, exported: Model) -> float:
    random, distances = np.random.default_rng(0), []
    for length in CHECKED_BATCHES:
        # Blotches, since fine noise would look all alike to the network.
        images = random.integers(256, size=(length, 6, 6, 3), dtype=np.uint8)
        distances += [*np.linalg.norm(original.embed(images) - exported.embed(images), axis=1)]
    return float(np.max(distances))


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Its warnings are about its own internals. The check is what counts."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
