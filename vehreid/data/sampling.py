"""Which images make up each training batch. Nothing here depends on the number of devices."""

from dataclasses import dataclass
from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehreid.errors import InputError

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class BatchShape:
    """The global batch. With no `images_per_vehicle`, images are simply shuffled."""

    size: int
    images_per_vehicle: int | None
    notice: str | None = None

    def batches(self, images: int) -> int:
        """In an epoch."""
        return max(1, images // self.size)


def fit_batch(
    vehicles: NDArray[Any],
    batch_size: int,
    images_per_vehicle: int | None,
    devices: int = 1,
    *,
    are_tracks: bool = False,
) -> BatchShape:
    """The batch nearest to the one asked for that these images fill and the devices divide.

    Tracks may be joined while training, so how few images each has is of no account.
    """
    _, counts = np.unique(vehicles, return_counts=True)
    noun = "tracks" if are_tracks else "vehicles"
    found = f"the training set has {len(vehicles)} images of {len(counts)} {noun}"
    if are_tracks:
        counts = counts.clip(min=images_per_vehicle or 1)
    if len(counts) < 2:
        raise InputError(f"Training needs at least 2 vehicles, but {found}.")
    if images_per_vehicle and counts.max() < 2:
        raise InputError(f"Pairs and triplets need 2 images of one vehicle, but {found}.")

    reasons = []
    group, available = 1, len(vehicles)
    if images_per_vehicle:
        group, available = min(images_per_vehicle, max(2, int(np.median(counts)))), len(counts)
    groups = min(batch_size // group, available)
    if group < (images_per_vehicle or 1) or groups < batch_size // group:
        reasons.append(found)
    if batch_size % group:
        reasons.append(f"groups of {group} do not divide {batch_size}")
    if uneven := groups % (devices // gcd(devices, group)):
        groups -= uneven
        reasons.append(f"{devices} devices do not divide {batch_size}")
    if groups < 2 or groups * group < 2 * devices:  # BatchNorm needs two images on each device
        raise InputError(
            f"A batch of {batch_size} cannot give each of {devices} devices two images and hold "
            f"two vehicles: {found}."
        )

    size = groups * group
    made_of = f" ({groups} vehicles x {group} images)" if images_per_vehicle else ""
    notice = f"Batches hold {size} images{made_of}, as {' and '.join(reasons)}."
    return BatchShape(size, group if images_per_vehicle else None, notice if reasons else None)


def epoch_batches(vehicles: Rows, shape: BatchShape, rng: np.random.Generator) -> Rows:
    """The rows of each batch of one epoch, (batch, image). `vehicles` are numbered from 0."""
    batches = shape.batches(len(vehicles))
    shuffled = rng.permutation(len(vehicles))
    if shape.images_per_vehicle is None:
        return shuffled[: batches * shape.size].reshape(batches, shape.size)

    by_vehicle = shuffled[np.argsort(vehicles[shuffled], kind="stable")]
    counts = np.bincount(vehicles)
    starts = np.cumsum(counts) - counts
    group = np.arange(shape.images_per_vehicle)
    per_batch = shape.size // len(group)
    distinct = min(per_batch, len(counts))  # regrouping may leave too few to fill a batch
    places = np.arange(per_batch) % distinct

    # Each batch takes the vehicles that are furthest behind in showing their images.
    shown = np.zeros_like(counts)
    due = rng.random(len(counts)) * len(group) / counts
    rows = np.empty((batches, per_batch, len(group)), dtype=np.int64)
    for batch in rows:
        chosen = np.argpartition(due, distinct - 1)[places]
        offsets = (shown[chosen, None] + group) % counts[chosen, None]
        batch[:] = by_vehicle[starts[chosen, None] + offsets]
        shown[chosen] += len(group)
        due[chosen] = (shown[chosen] + rng.random(per_batch) * len(group)) / counts[chosen]
    return rows.reshape(batches, shape.size)


class ViewSampler:
    """Draws one image per view of a vehicle. A view that it lacks is borrowed from the nearest."""

    def __init__(self, vehicles: Rows, viewpoints: Rows, views: Rows) -> None:
        """`viewpoints` indexes `views`, which holds each view's place round the vehicle."""
        cells = vehicles * len(views) + viewpoints
        self.by_cell = np.argsort(cells, kind="stable")
        counts = np.bincount(cells, minlength=(vehicles.max() + 1) * len(views))
        self.counts = counts.reshape(-1, len(views))  # (vehicle, view)
        self.starts = (np.cumsum(counts) - counts).reshape(-1, len(views))
        self.steps_apart = np.abs(views[:, None] - views)  # (wanted, offered)

    def draw(self, vehicles: Rows, rng: np.random.Generator) -> Rows:
        """Rows of shape (vehicle, view)."""
        tie_break = rng.random((len(vehicles), *self.steps_apart.shape))
        distance = np.where(self.counts[vehicles, None] > 0, self.steps_apart + tie_break, np.inf)
        cells = vehicles[:, None], distance.argmin(axis=2)
        return self.by_cell[self.starts[cells] + rng.integers(self.counts[cells])]
