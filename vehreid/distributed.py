"""What ranks tell each other. With one process, each function is the identity."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

T = TypeVar("T")

# Rank 0 works alone while it renders, hashes or scores, and the others wait for its word.
PATIENCE = timedelta(hours=3)


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def from_all(value: T) -> list[T]:
    """Every rank's value, in rank order. No rank goes on before all have arrived."""
    values = [value] * world_size()
    if len(values) > 1:
        dist.all_gather_object(values, value, _hosts())
    return values


def from_first(value: T) -> T:
    """Rank 0's value."""
    return from_all(value)[0]


def shares_at_first(share: Tensor, lengths: Sequence[int]) -> Iterator[Tensor]:
    """On rank 0, each rank's CPU tensor in turn. On the others, nothing: they send theirs."""
    if rank() != 0:
        if len(share):
            dist.send(share.contiguous(), 0, _hosts())
        return
    yield share
    for source, length in enumerate(lengths[1:], start=1):
        received = share.new_empty(length, *share.shape[1:])
        if length:
            dist.recv(received, source, _hosts())
        yield received


def copies_from_first(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """`from_first` for large CPU tensors, which it would pickle and pad for every rank."""
    layout = from_first({name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()})
    if rank() != 0:
        tensors = {name: torch.empty(shape, dtype=kind) for name, (shape, kind) in layout.items()}
    if world_size() > 1:
        for tensor in tensors.values():
            dist.broadcast(tensor, 0, _hosts())
    return tensors


def share_first_buffers(network: nn.Module) -> None:
    """Unsynchronised BatchNorms drift apart, and rank 0's are the ones that get saved."""
    if world_size() > 1:
        for buffer in network.buffers():
            dist.broadcast(buffer, src=0)


def whole_batch(share: Tensor) -> Tensor:
    """All ranks' equal shares of a batch, joined, with gradients flowing back to each."""
    return share if world_size() == 1 else _Gather.apply(share)


def _hosts() -> Any:
    """The group for messages between CPUs. Its long timeout must not apply to training's own."""
    return _patient_group(dist.group.WORLD)


@cache
def _patient_group(world: object) -> Any:
    return dist.new_group(backend="gloo", timeout=PATIENCE)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, share: Tensor) -> Tensor:
        shares = share.new_empty(world_size(), *share.shape)
        dist.all_gather(list(shares), share.contiguous())
        return shares.flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        # Summed over the ranks, because DDP will divide by their number.
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total.chunk(world_size())[rank()]
