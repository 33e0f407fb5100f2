"""A finished stage's file: its weights, its history, and a checksum of every other byte."""

import json
from pathlib import Path

import numpy as np
import safetensors.torch
from xxhash import xxh3_128

from vehreid import files
from vehreid.errors import InputError
from vehreid.inference.header import METADATA_KEY
from vehreid.inference.model_file import read_header, read_tensors
from vehreid.training.chain.link import StageResult, Weights, weights_digest

_BLANK = "0" * 32
_BEFORE_CHECKSUM = b'"checksum":"'  # in the header, where the history's own quotes are escaped


class DamagedError(InputError):
    """A stored stage cannot be read, or is not what was written."""


def write_result(path: Path, result: StageResult, weights: Weights) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
    metadata = {METADATA_KEY: json.dumps(result.model_dump()), "checksum": _BLANK}
    content = memoryview(bytearray(safetensors.torch.save(tensors, metadata)))
    place = _place_of_checksum(content)
    content[place] = _checksum(path, content, place)
    files.write(path, content)


def read_summary(path: Path) -> StageResult | None:
    """A quick look, which checks nothing. None if the file is missing or unreadable."""
    try:
        return StageResult.model_validate(json.loads(read_header(path)))
    except ValueError:
        return None


def read_result(path: Path) -> tuple[StageResult, Weights]:
    result = read_summary(path)
    if result and (not result.code or _matches_checksum(path)):
        weights = read_tensors(path)
        # Release 0.2.0 wrote no code and no checksum, but it wrote the kept epoch twice.
        if result.code or (
            weights_digest(weights) == result.weights and result.kept in result.epochs
        ):
            return result, weights
    raise DamagedError(f"{path} is damaged.")


def _matches_checksum(path: Path) -> bool:
    content = np.memmap(path, np.uint8, "r").data
    place = _place_of_checksum(content)
    return content[place] == _checksum(path, content, place)


def _place_of_checksum(content: memoryview) -> slice:
    header = bytes(content[: 8 + int.from_bytes(content[:8], "little")])
    start = header.find(_BEFORE_CHECKSUM) + len(_BEFORE_CHECKSUM)
    return slice(start, start + len(_BLANK))


def _checksum(path: Path, content: memoryview, place: slice) -> bytes:
    # With the folder's name, so that another stage's sound file does not pass either.
    checksum = xxh3_128(path.parent.name.encode())
    checksum.update(content[: place.start])
    checksum.update(content[place.stop :])
    return checksum.hexdigest().encode()
