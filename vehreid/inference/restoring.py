"""Rebuilding a network from a model file. Only modules that the caller trusts are imported."""

import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext

import torch
from torch import Tensor

from vehreid.components import locate, locate_subclass, targets_in
from vehreid.errors import InputError
from vehreid.inference.header import Header
from vehreid.inference.model import Trust
from vehreid.models.architecture import Architecture
from vehreid.models.catalogue import typed_architecture
from vehreid.models.embedder import Embedder


def restore(header: Header, weights: Mapping[str, Tensor], trust: Trust = ()) -> Embedder:
    foreign = foreign_names(header)
    require_trusted(foreign, trust)
    architecture = typed_architecture(header.model.model_dump())
    # Without memory, so that a header's sizes cost nothing until the weights bear them out.
    with nullcontext() if foreign else torch.device("meta"):
        network = build(header.kind, architecture)
    if odd := layout(network.state_dict()) ^ layout(weights):
        raise InputError(f"it does not hold the weights that its header says, as at {min(odd)[0]}")
    if any(buffer.is_meta for name, buffer in network.named_buffers() if name not in weights):
        network = build(header.kind, architecture)  # timm computes some and never saves them
    network.load_state_dict(weights, assign=True)
    return network


def build(kind: str, architecture: Architecture) -> Embedder:
    if kind not in architecture.kinds and "." not in kind:
        raise InputError(f"this version of vehreid knows no model of kind {kind!r}")
    return locate_subclass(architecture.kinds.get(kind, kind), "kind", Embedder)(architecture)


def layout(weights: Mapping[str, Tensor]) -> set[tuple[str, tuple[int, ...], str]]:
    return {(name, tuple(tensor.shape), str(tensor.dtype)) for name, tensor in weights.items()}


def foreign_names(header: Header) -> set[str]:
    """The dotted names of the user's code that a model is made of."""
    return {*targets_in(header.model.model_dump()), *[header.kind] * ("." in header.kind)}


def modules_of(header: Header) -> set[str]:
    """All that must be trusted. This imports them."""
    names = foreign_names(header)
    return {*(name.rpartition(".")[0] for name in names), *map(_home_of, names)}


def untrusted_modules(names: Collection[str], trust: Trust) -> list[str]:
    trusted = [trust] if isinstance(trust, str) else list(trust)

    def untrusted(modules: Iterable[str]) -> list[str]:
        prefixes = tuple(f"{module}." for module in trusted)
        return sorted({module for module in modules if not f"{module}.".startswith(prefixes)})

    # A trusted module's attributes can lead anywhere, as `mine.os.system` does.
    return untrusted(n.rpartition(".")[0] for n in names) or untrusted(map(_home_of, names))


def require_trusted(names: Collection[str], trust: Trust) -> None:
    if lacking := untrusted_modules(names, trust):
        raise InputError(
            f"it is built from Python code in {' and '.join(lacking)}, which opening it would run. "
            f"If you trust that code, give {' '.join(f'--trust {name}' for name in lacking)}, or "
            f"trust={lacking} in Python. The model's ONNX export needs neither."
        )


def _home_of(name: str) -> str:
    """Where a dotted name is defined, unless that is an inner part of the package that it names."""
    home = getattr(locate(name, "model"), "__module__", None) or "an unknown module"
    module = name.rpartition(".")[0]
    is_inner = module in sys.modules and home.partition(".")[0] == module.partition(".")[0]
    return module if is_inner else home
