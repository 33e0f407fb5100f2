"""Scores over several seeds: their means, their intervals and their paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from vehreid.report.runs import Basis, Result


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Sample:
    """One result for each seed, all on the same vehicles."""

    results: dict[int, Result]

    @property
    def basis(self) -> Basis:
        return next(iter(self.results.values())).basis

    def mean(self, score: str) -> float | None:
        values = self._values(score)
        return float(np.mean(values)) if values else None

    def deviation(self, score: str) -> float | None:
        values = self._values(score)
        return float(np.std(values, ddof=1)) if len(values) > 1 else None

    def interval(self, score: str) -> Interval | None:
        mean, sums = self.mean(score), self._by_vehicle(score, list(self.results))
        if mean is None or sums is None or not (found := interval_of_mean(sums[:, 0], sums[0, 1])):
            return None
        reach = found.high - found.mean
        return Interval(mean, max(mean - reach, 0), min(mean + reach, 1))

    def minus(self, other: "Sample", score: str) -> Interval | None:
        """Paired by seed and by vehicle. None unless the two share seeds and their basis."""
        seeds = sorted(self.results.keys() & other.results.keys())
        if not seeds or self.basis != other.basis:
            return None
        ours, theirs = self._by_vehicle(score, seeds), other._by_vehicle(score, seeds)
        if ours is None or theirs is None or not np.array_equal(ours[:, 1], theirs[:, 1]):
            return None
        return interval_of_mean(ours[:, 0] - theirs[:, 0], ours[0, 1])

    def _values(self, score: str) -> list[float]:
        values = (result.scores.get(score) for result in self.results.values())
        return [value for value in values if value is not None]

    def _by_vehicle(self, score: str, seeds: Sequence[int]) -> NDArray[np.float64] | None:
        """(seed, sum or count, vehicle)"""
        sums = [(self.results[seed].by_vehicle or {}).get(score) for seed in seeds]
        return np.array(sums) if all(sums) else None


def interval_of_mean(sums: NDArray[np.float64], queries: NDArray[np.float64]) -> Interval | None:
    """A 95% interval that allows for other seeds and for other vehicles.

    `sums`, (seed, vehicle), are of a score, or of its gains, over each vehicle's `queries`. The
    two variances are added, with the degrees of freedom of Welch and Satterthwaite.
    """
    sums, queries = sums[:, queries > 0], queries[queries > 0]
    seeds, vehicles = sums.shape
    if vehicles < 2:
        return None
    by_seed = sums.sum(axis=1) / queries.sum()
    mean = float(by_seed.mean())
    residuals = (sums.mean(axis=0) - mean * queries) / queries.sum()
    parts = [(np.square(residuals).sum() * vehicles / (vehicles - 1), vehicles - 1)]
    if seeds > 1:
        parts.append((by_seed.var(ddof=1) / seeds, seeds - 1))
    variance = sum(part for part, _ in parts)
    if variance < 1e-30:
        return Interval(mean, mean, mean)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    return Interval(mean, mean - reach, mean + reach)
