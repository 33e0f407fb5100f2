"""Which distance means "same vehicle", for a chosen rate of false matches per search.

A search is a false match if its vehicle is absent and yet some image lies within the threshold.
Every image is one more chance of that, so the threshold falls as the gallery grows.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from vehreid.config import Config
from vehreid.errors import InputError
from vehreid.scoring.distances import EmbeddingDistances, Floats
from vehreid.scoring.labels import Labels, Truth

SIZE_STEP = 1.1  # between the gallery sizes that get a threshold of their own


class Calibration(Config):
    false_match_rate: float = Field(gt=0, lt=1)
    # (largest gallery, threshold), by size. A match is nearer than the threshold.
    thresholds: tuple[tuple[PositiveInt, NonNegativeFloat], ...] = Field(min_length=1)

    @classmethod
    def fit(cls, vectors: Floats, labels: Labels, false_match_rate: float) -> Self:
        """Search for each image in random galleries of the other vehicles' images."""
        require_enough(labels, false_match_rate)
        largest = _largest_gallery(labels)
        steps = math.ceil(math.log(largest, SIZE_STEP)) + 1
        sizes = np.unique(np.geomspace(1, largest, steps).round().astype(int))
        searches = _searches(vectors, labels)
        nearest = np.sort([np.minimum.accumulate(others)[sizes - 1] for _, others in searches], 0)
        # A new search falls below the kth smallest of n with a chance of k / (n + 1).
        allowed = false_match_rate * (len(labels) + 1)
        rank = int(allowed)
        thresholds = dict(zip(sizes.tolist(), nearest[rank - 1].tolist(), strict=True))
        # A gallery m times the largest has at most m times its rate, so it takes a lower rank.
        for lower in range(rank, 0, -1):
            thresholds.setdefault(int(largest * allowed / lower), float(nearest[lower - 1, -1]))
        return cls(false_match_rate=false_match_rate, thresholds=tuple(thresholds.items()))

    @property
    def largest_gallery(self) -> int:
        """Beyond this size, the calibration had too few images to vouch for its rate."""
        return self.thresholds[-1][0]

    def threshold(self, gallery_size: int) -> float:
        size = min(gallery_size, self.largest_gallery)
        return self.thresholds[bisect_left(self.thresholds, size, key=lambda row: row[0])][1]


@dataclass(frozen=True)
class Rates:
    """What a calibration reaches on other vehicles, each of their images being one search."""

    vehicles: int
    searches: int
    gallery_size: int
    threshold: float  # for that size
    false_match_rate: float  # of searches, with their own vehicle taken out of the gallery
    pair_false_match_rate: float  # of pairs of images of two vehicles
    true_match_rate: float | None  # of searches: their vehicle, from another camera, is a match

    @classmethod
    def measure(cls, calibration: Calibration, vectors: Floats, labels: Labels) -> Self:
        size = _largest_gallery(labels)
        threshold = calibration.threshold(size)
        false_counts, found = [], []
        for own, others in _searches(vectors, labels):
            false_counts.append(np.count_nonzero(others[:size] < threshold))
            if len(own):
                found.append(own.min() < threshold)
        return cls(
            vehicles=len(np.unique(labels.vehicle)),
            searches=len(labels),
            gallery_size=size,
            threshold=threshold,
            false_match_rate=int(np.count_nonzero(false_counts)) / len(labels),
            pair_false_match_rate=float(np.mean(false_counts)) / size,
            true_match_rate=float(np.mean(found)) if found else None,
        )


def require_enough(labels: Labels, false_match_rate: float) -> None:
    if not 0 < false_match_rate < 1:
        raise InputError(f"The false-match rate must lie between 0 and 1, not {false_match_rate}.")
    if false_match_rate * (len(labels) + 1) < 1:
        raise InputError(
            f"A false-match rate of {false_match_rate} needs about {1 / false_match_rate:,.0f} "
            f"held-out images to calibrate on, and there are {len(labels):,}."
        )


def _largest_gallery(labels: Labels) -> int:
    """The most images of other vehicles that every search can be given."""
    return len(labels) - int(np.bincount(labels.vehicle).max())


def _searches(vectors: Floats, labels: Labels) -> Iterator[tuple[Floats, Floats]]:
    """Each image's distances to its true matches, and to other vehicles in a random order."""
    random = np.random.default_rng(0)
    rows = EmbeddingDistances(vectors, vectors).rows()
    truths = Truth(labels, labels).matches_and_junk()
    for row, vehicle, (matches, _) in zip(rows, labels.vehicle, truths, strict=True):
        distances = np.sqrt(row.clip(min=0))
        yield distances[matches], random.permutation(distances[labels.vehicle != vehicle])
