"""What a stage's steps are given."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass
class Batch:
    """One rank's share of a batch."""

    inputs: Tensor  # images, (B, 3, H, W), or the frozen trunk's maps of them, (B, C, h, w)
    labels: dict[str, Tensor]  # each (B,), UNKNOWN where not known
    rows: Tensor  # (B,), in the table of images
    real_views: Tensor | None = None  # (B, V * C, h, w): the same vehicle from every viewpoint


# Applies a function to every batch of a split and returns the results in row order.
Collect = Callable[[Callable[[Batch], dict[str, Tensor]]], dict[str, Tensor]]
