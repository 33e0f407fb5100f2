"""Per-image results, gathered from all batches and ranks."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from vehreid.distributed import copies_from_first, from_all, rank, shares_at_first


class RowResults:
    """Gives each row's results once, in row order, however batches were padded.

    All ranks must ask for the results, and in the same way.
    """

    def __init__(self) -> None:
        self.rows: list[Tensor] = []
        self.values: dict[str, list[Tensor]] = defaultdict(list)

    def update(self, rows: Tensor, results: Mapping[str, Tensor]) -> None:
        # Kept on the host: a large test set's embeddings would crowd training off a GPU.
        self.rows.append(rows.cpu())
        for name, values in results.items():
            self.values[name].append(values.detach().cpu())

    def reset(self) -> None:
        self.rows.clear()
        self.values.clear()

    def on_first_rank(self) -> dict[str, Tensor]:
        """The other ranks get an empty dictionary, and never hold more than their own share."""
        rows = from_all(torch.cat(self.rows).numpy())
        _, first_seen, places = np.unique(
            np.concatenate(rows), return_index=True, return_inverse=True
        )
        is_first = torch.from_numpy(first_seen[places] == np.arange(len(places)))
        kept = is_first.split([len(share) for share in rows])  # for each rank
        places_of = torch.from_numpy(places)[is_first].split([int(k.sum()) for k in kept])

        joined = {}
        for name, batches in self.values.items():
            own = torch.cat(batches)[kept[rank()]]
            if rank() == 0:
                joined[name] = own.new_empty(len(first_seen), *own.shape[1:])
            for number, share in enumerate(shares_at_first(own, [len(p) for p in places_of])):
                joined[name][places_of[number]] = share
        return joined

    def on_all_ranks(self) -> dict[str, Tensor]:
        return copies_from_first(self.on_first_rank())
