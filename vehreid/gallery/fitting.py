"""Setting thresholds on labelled vehicles, so that the false-match rate is a bound.

Evidence is counted in vehicles, since the images of one vehicle err together. Two look-alikes
match each other, so even vehicles err in pairs, and n of them count as n / 2 trials.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from vehreid.errors import InputError
from vehreid.gallery.calibration import CONFIDENCE, Calibration
from vehreid.scoring.distances import EmbeddingDistances, Floats, Indices
from vehreid.scoring.labels import Labels, Truth, members

SIZE_STEP = 1.1  # between the gallery sizes that get a threshold of their own


@dataclass(frozen=True)
class Target:
    """What a calibration is asked for."""

    false_match_rate: float
    confidence: float = CONFIDENCE
    images_per_vehicle: int = 1  # that the gallery holds on average, at least

    def __post_init__(self) -> None:
        shares = {"false-match rate": self.false_match_rate, "confidence": self.confidence}
        for name, share in shares.items():
            if not 0 < share < 1:
                raise InputError(f"The {name} must lie between 0 and 1, not {share}.")
        if self.images_per_vehicle < 1:
            raise InputError(f"A vehicle has at least 1 image, not {self.images_per_vehicle}.")

    def vehicles_needed(self, gallery_vehicles: float) -> int:
        """The fewest that can vouch for such a gallery, which they do if none of them errs."""

        def suffice(vehicles: int) -> bool:
            bound = -math.expm1(math.log1p(-self.confidence) / (vehicles // 2))
            return bound * max(1, gallery_vehicles / (vehicles - 1)) <= self.false_match_rate

        return bisect_left(range(2**62), True, lo=2, key=suffice)

    def images_counted(self, vehicle: ArrayLike) -> float:
        """How many images stand for a vehicle. The held-out vehicles may have fewer to give."""
        counts = np.unique(vehicle, return_counts=True)[1]
        return float(counts.clip(max=self.images_per_vehicle).mean())


def fit(vectors: Floats, labels: Labels, target: Target) -> Calibration:
    """Search for each image in random galleries of the other vehicles."""
    vehicle = np.unique(labels.vehicle, return_inverse=True)[1]
    counts, rate = np.bincount(vehicle), target.false_match_rate
    if len(counts) < (needed := target.vehicles_needed(1)):
        raise InputError(f"That rate needs {needed:,} vehicles, not {len(counts):,}.")
    largest, unit = len(counts) - 1, target.images_counted(vehicle)
    steps = math.ceil(math.log(largest, SIZE_STEP)) + 1
    sizes = np.unique(np.geomspace(1, largest, steps).round().astype(int))
    nearest = _nearest_strangers(vectors, vehicle, target.images_per_vehicle, sizes)
    weights = 1 / counts[vehicle]  # each vehicle's searches add up to one

    bounds = _upper_bounds(len(counts) // 2, target.confidence)
    allowed = max(0, int(np.searchsorted(bounds, rate, side="right")) - 1)  # failed trials
    rows = [
        (size, _thresholds(distances, weights, np.array([2 * allowed]))[0])
        for size, distances in zip(sizes, nearest.T, strict=True)
    ]
    # A gallery m times the largest has at most m times its rate, so it allows fewer failures.
    failures = np.arange(allowed, -1, -1)
    lower = _thresholds(nearest[:, -1], weights, 2 * failures)
    rows += zip(largest * rate / bounds[failures], lower, strict=True)

    thresholds: dict[int, float] = {}
    for size, threshold in rows:
        thresholds.setdefault(max(1, int(size * unit)), float(threshold))
    table = tuple(thresholds.items())
    return Calibration(false_match_rate=rate, confidence=target.confidence, thresholds=table)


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
        size = len(labels) - int(np.bincount(labels.vehicle).max())  # that every search can have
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


def _upper_bounds(trials: int, confidence: float) -> Floats:
    """Clopper and Pearson's bound on a rate, after 0, 1, 2, ... failures."""
    failures = np.arange(trials)
    return betaincinv(failures + 1, trials - failures, confidence)


def _thresholds(distances: Floats, weights: Floats, allowed: Indices) -> Floats:
    """For each allowed weight, the largest threshold that no more than that lies below."""
    order = np.argsort(distances)
    return distances[order[np.cumsum(weights[order]).searchsorted(allowed + 1e-6)]]


def _nearest_strangers(vectors: Floats, vehicle: Indices, images: int, sizes: Indices) -> Floats:
    """(search, size): the nearest of so many other vehicles, with up to `images` of each."""
    random = np.random.default_rng(0)
    shown = [random.permutation(rows)[:images] for rows in members(vehicle)]
    starts = np.cumsum([0, *map(len, shown[:-1])])
    rows = EmbeddingDistances(vectors, vectors[np.concatenate(shown)]).rows()
    nearest = []
    for row, own in zip(rows, vehicle, strict=True):
        others = random.permutation(np.delete(np.minimum.reduceat(row, starts), own))
        nearest.append(np.minimum.accumulate(others)[sizes - 1])
    return np.sqrt(np.clip(nearest, 0, None))


def _searches(vectors: Floats, labels: Labels) -> Iterator[tuple[Floats, Floats]]:
    """Each image's distances to its true matches, and to other vehicles in a random order."""
    random = np.random.default_rng(0)
    rows = EmbeddingDistances(vectors, vectors).rows()
    truths = Truth(labels, labels).matches_and_junk()
    for row, vehicle, (matches, _) in zip(rows, labels.vehicle, truths, strict=True):
        distances = np.sqrt(row.clip(min=0))
        yield distances[matches], random.permutation(distances[labels.vehicle != vehicle])
