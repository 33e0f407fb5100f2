"""What ranks tell each other. With one process, each function is the identity."""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def from_all(value: T) -> list[T]:
    """Every rank's value, in rank order. No rank goes on before all have arrived."""
    values = [value] * world_size()
    if len(values) > 1:
        dist.all_gather_object(values, value)
    return values


def from_first(value: T) -> T:
    """Rank 0's value."""
    return from_all(value)[0]


def whole_batch(share: Tensor) -> Tensor:
    """All ranks' equal shares of a batch, joined, with gradients flowing back to each."""
    return share if world_size() == 1 else _Gather.apply(share)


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
