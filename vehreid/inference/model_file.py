"""The model file: weights and a JSON header in one safetensors file. Opening it runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
from torch import Tensor

from vehreid import files
from vehreid.config import Config, parse
from vehreid.errors import InputError
from vehreid.models.architecture import Architecture
from vehreid.models.embedder import Embedder

FORMAT_VERSION = 1


class Preprocessing(Config):
    """How an image becomes the network's input. Normalisation is part of the network."""

    channels: Literal["rgb"] = "rgb"
    resize: Literal["bilinear_antialiased"] = "bilinear_antialiased"  # to the model's image_size
    scale: Literal["0_to_1"] = "0_to_1"


class Header(Config):
    format_version: int = FORMAT_VERSION
    kind: str
    model: Architecture
    preprocessing: Preprocessing = Preprocessing()
    distance: Literal["euclidean"] = "euclidean"


def write_model(path: Path, network: Embedder, architecture: Architecture) -> None:
    header = Header(kind=network.kind, model=architecture)
    # Where the pretrained weights lay is the trainer's business, and no use to anyone else.
    text = header.model_dump_json(exclude={"model": {"backbone": {"file"}}})
    write_tensors(path, network.state_dict(), text)


def read_model(path: Path) -> tuple[Header, dict[str, Tensor]]:
    text, weights = read_header(path), read_tensors(path)
    try:
        values = json.loads(text)
        if values["format_version"] > FORMAT_VERSION:
            raise InputError(f"its format, {values['format_version']}, needs a newer vehreid")
        return parse(Header, values), weights
    except (ValueError, KeyError, TypeError) as error:
        cause = error if isinstance(error, InputError) else "it has no vehreid model header"
        raise InputError(f"{path} cannot be opened as a model: {cause}") from None


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: str) -> None:
    packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    files.write(path, safetensors.torch.save(packed, metadata={"vehreid": header}))


def read_header(path: Path) -> str:
    with _opened(path) as file:
        return (file.metadata() or {}).get("vehreid", "")


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safetensors.safe_open(path, "pt") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file: {error}") from None
