"""Per-image results, gathered from all batches and ranks."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


class RowResults(Metric):
    """`compute` gives each row's results once, in row order, however batches were padded."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self) -> None:
        super().__init__(compute_with_cache=False)
        self.names: list[str] = []
        self.add_state("rows", [], dist_reduce_fx="cat")

    def update(self, rows: Tensor, results: Mapping[str, Tensor]) -> None:
        # Kept on the host: a large test set's embeddings would crowd training off a GPU.
        self.rows.append(rows.cpu())
        for name, values in results.items():
            if name not in self.names:
                self.names.append(name)
                self.add_state(name, [], dist_reduce_fx="cat")
            getattr(self, name).append(values.cpu())

    def compute(self) -> dict[str, Tensor]:
        _, once = np.unique(dim_zero_cat(self.rows).numpy(), return_index=True)
        order = torch.from_numpy(once)
        return {name: dim_zero_cat(getattr(self, name))[order] for name in self.names}
