"""The model file: weights and a JSON header in one safetensors file. Opening it runs no code."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from vehreid import files
from vehreid.errors import InputError
from vehreid.inference.header import METADATA_KEY, Header, parse_header, refusal
from vehreid.inference.trained_on import NOTHING, TrainedOn
from vehreid.models.architecture import Architecture
from vehreid.models.catalogue import kind_of
from vehreid.models.embedder import Embedder


def write_model(
    path: Path, network: Embedder, architecture: Architecture, trained_on: TrainedOn = NOTHING
) -> None:
    kind = kind_of(type(network), architecture)
    header = Header(kind=kind, model=architecture, trained_on=trained_on)
    weights = network.state_dict()
    digest = _digest(header.to_json(), weights)
    write_tensors(path, weights, header.model_copy(update={"digest": digest}).to_json())


def read_model(path: Path) -> tuple[Header, dict[str, Tensor]]:
    text = read_header(path)
    header, weights = parse_header(text, path), read_tensors(path)
    digest = _digest(text, weights)
    if header.digest and header.digest != digest:
        raise refusal(path, "it is damaged, for its contents do not match their digest")
    return header.model_copy(update={"digest": digest}), weights


def read_model_header(path: Path) -> Header:
    """Without reading the weights, and so without checking them against the digest."""
    return parse_header(read_header(path), path)


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: str) -> None:
    packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    files.write(path, safetensors.torch.save(packed, metadata={METADATA_KEY: header}))


def read_header(path: Path) -> str:
    with _opened(path) as file:
        return (file.metadata() or {}).get(METADATA_KEY, "")


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def _digest(header: str, weights: Mapping[str, Tensor]) -> str:
    # From the header as written, so that a setting added later leaves a model's identity alone.
    described = json.dumps(json.loads(header) | {"digest": ""}, sort_keys=True)
    digest = hashlib.sha256(described.encode())
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(weights[name].cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with safetensors.safe_open(path, "pt") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file: {error}") from None
