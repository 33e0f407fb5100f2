"""Loading batches ahead of the step that needs them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vehreid.distributed import rank, world_size
from vehreid.prefetch import prefetched

Plan = dict[str, NDArray[Any]]  # arrays with an entry for each image of the global batch

PREFETCHED = 3  # batches


class Loader:
    """Loads this rank's share of each plan on a thread, a few batches ahead.

    Inputs are copied from a memory map or decoded, and neither holds the GIL.
    """

    def __init__(
        self,
        length: int,
        plans: Callable[[], Iterator[Plan]],
        load: Callable[[Plan], Plan],
        device: torch.device,
    ) -> None:
        self.length, self.plans, self.load, self.device = length, plans, load, device

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        yield from prefetched(self._tensors, self.plans(), PREFETCHED)

    def _tensors(self, plan: Plan) -> dict[str, Tensor]:
        share = {name: np.split(array, world_size())[rank()] for name, array in plan.items()}
        tensors = {name: torch.from_numpy(array) for name, array in self.load(share).items()}
        if self.device.type != "cuda":
            return tensors
        with torch.cuda.device(self.device):  # or this thread would open a context on GPU 0
            return {name: tensor.pin_memory() for name, tensor in tensors.items()}
