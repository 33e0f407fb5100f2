"""What the time between two sightings says of their being one vehicle."""

from math import isqrt

import torch
from torch import Tensor

FEWEST_TRIPS = 8  # between two cameras, below which times say nothing


def time_evidence(delays: Tensor, trips: Tensor, by_chance: Tensor) -> Tensor:
    """The log of how much likelier each delay is among true `trips` than among wrong pairs.

    Both are counted in the narrowest window round the delay that holds a set number of trips. So
    times may be in any unit, clocks may differ, and traffic may flow both ways.
    """
    trips, by_chance = (known[known.isfinite()].sort().values for known in (trips, by_chance))
    if len(trips) < FEWEST_TRIPS:
        return torch.zeros_like(delays, dtype=torch.float32)
    count = 2 * isqrt(len(trips))
    first = torch.searchsorted((trips[:-count] + trips[count:]) / 2, delays)
    reach = torch.maximum(delays - trips[first], trips[first + count - 1] - delays)

    def share_within(ordered: Tensor) -> Tensor:
        end = torch.searchsorted(ordered, delays + reach, right=True)
        return (end - torch.searchsorted(ordered, delays - reach) + 1) / (len(ordered) + 1)

    return torch.where(delays.isfinite(), (share_within(trips) / share_within(by_chance)).log(), 0)
