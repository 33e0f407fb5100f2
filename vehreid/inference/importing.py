"""`vehreid.import_onnx`: another program's network as a model that every tool takes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vehreid import files
from vehreid.config import parse
from vehreid.data.images import decode_all
from vehreid.errors import InputError
from vehreid.inference.foreign_network import ForeignNetwork
from vehreid.inference.header import METADATA_KEY, Header, parse_header
from vehreid.inference.model import PathLike
from vehreid.inference.onnx_model import OnnxModel, seal
from vehreid.inference.trained_on import NOTHING
from vehreid.inference.wrapping import wrap
from vehreid.models.imported import IMPORTED, ImportedArchitecture
from vehreid.scoring.distances import normalize_in_place

if TYPE_CHECKING:
    from onnx import ModelProto

CHECKED_IMAGES = 5  # not a length that a graph is likely to have built in
TOLERANCE = 0.05  # as a distance between unit vectors; an 8-bit network rounds coarsely


def import_onnx(
    network: PathLike,
    output: PathLike,
    *,
    mean: float | Sequence[float],
    std: float | Sequence[float],
    scale: int = 1,
    bgr: bool = False,
    size: tuple[int, int] | None = None,
    embedding: str | None = None,
) -> float:
    """Write the network, with its preprocessing, as an ONNX file that `load` opens.

    The network gets (pixels - mean) / std, where the pixels run from 0 to `scale`. `size` is
    (height, width), and `embedding` the name of an output; both are needed only where the graph
    leaves them open. Returns the largest distance found from the network's own embeddings.
    """
    source, target = Path(network).expanduser(), Path(output).expanduser()
    if not source.is_file():
        raise InputError(f"{source}: no such file")
    files.require_new(target, OnnxModel.suffix)
    try:
        theirs = ForeignNetwork(source)
        settings = {"scale": scale, "mean": mean, "std": std, "bgr": bgr}
        architecture = parse(ImportedArchitecture, {"image_size": _size(theirs, size), **settings})
        _require_suitable(architecture, theirs)
        return _write(theirs, architecture, embedding, target)
    except InputError as error:
        raise InputError(f"{source} cannot be imported: {error!s:.1000}") from None


def _size(network: ForeignNetwork, given: tuple[int, int] | None) -> tuple[int, int]:
    height, width = network.height, network.width
    if not (height and width):
        if given is None:
            raise InputError("it takes images of any size. Give --size, as it was in training.")
        return given
    if given and tuple(given) != (height, width):
        raise InputError(f"its images are {height}x{width} (height x width). Leave out --size.")
    return height, width


def _require_suitable(architecture: ImportedArchitecture, network: ForeignNetwork) -> None:
    """Pixels that are normalised twice give plausible embeddings and poor matches."""
    if network.input_type == np.uint8:
        reason, scale = "it takes whole numbers", 255
    elif (mean := network.subtracted_mean()) is not None and mean.min() > 0:
        reason, scale = "it normalises its images itself", 255 if mean.max() > 1 else 1
    else:
        return
    if any(architecture.mean) or set(architecture.std) != {architecture.scale / scale}:
        raise InputError(f"{reason}. Give --scale {scale} --mean 0 --std 1.")


def _write(
    network: ForeignNetwork, architecture: ImportedArchitecture, embedding: str | None, target: Path
) -> float:
    # Blotches, since fine noise would look all alike to the network.
    blotches = np.random.default_rng(0).integers(
        256, size=(CHECKED_IMAGES, 6, 6, 3), dtype=np.uint8
    )
    pixels = decode_all(list(blotches), architecture.image_size)
    images = network.prepare(pixels, architecture)
    output, width = network.find_embedding(images, embedding)
    expected = network.embed(images, output)
    if not (np.isfinite(expected).all() and np.ptp(expected, axis=0).any()):
        raise InputError(f"its output {output} is not finite, or is the same for every image.")

    content = _with_header(wrap(network, architecture, output, width), architecture, network.path)
    with files.replacing(target) as partial:
        partial.write_bytes(content + seal(content))
        # In other batches than before, which must not matter.
        found = np.concatenate(list(map(OnnxModel(partial).embed_pixels, np.split(pixels, [1]))))
        difference = float(np.linalg.norm(found - normalize_in_place(expected), axis=1).max())
        if not difference <= TOLERANCE:
            raise InputError(
                f"an image's embedding moved by {difference:.2g} between two runs, and the limit "
                f"is {TOLERANCE}. Was the network exported in training mode?"
            )
    return difference


def _with_header(model: "ModelProto", architecture: ImportedArchitecture, source: Path) -> bytes:
    # An export that another tool has changed still remembers its training images.
    earlier = next((each.value for each in model.metadata_props if each.key == METADATA_KEY), "")
    header = Header(
        kind=IMPORTED,
        model=architecture,
        trained_on=parse_header(earlier, source).trained_on if earlier else NOTHING,
        digest=hashlib.sha256(model.graph.SerializeToString(deterministic=True)).hexdigest(),
    )
    del model.metadata_props[:]
    model.metadata_props.add(key=METADATA_KEY, value=header.to_json())
    return model.SerializeToString()
