"""Published scores, and which of them a job's scores can be compared with."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import yaml


class Benchmark(NamedTuple):
    dataset: str  # as in dataset.name
    title: str
    gallery_sizes: list[int]  # in images, or in tracks
    headline: bool = False  # shown to every job, for a sense of scale


class Published(NamedTuple):
    method: str
    benchmark: Benchmark
    protocol: str
    scores: dict[str, float]

    def shares_test_with(self, metrics: Mapping[str, Any]) -> bool:
        """Whether a real job has scores on this dataset, at its full size, by this protocol."""
        return (
            not metrics.get("debug")
            and metrics["dataset"] == self.benchmark.dataset
            and metrics["gallery_size"] in self.benchmark.gallery_sizes
            and (self.protocol == metrics["protocol"] or self.protocol in metrics)
        )


def beside(metrics: Mapping[str, Any]) -> tuple[list[Published], list[Published]]:
    """The figures that a job's scores can be compared with, and the main ones that they cannot."""
    listed = yaml.safe_load((files("vehreid.report") / "templates/published.yaml").read_bytes())
    rows = [
        Published(benchmark=Benchmark(**entry["benchmark"]), **result)
        for entry in listed
        for result in entry["results"]
    ]
    comparable = [row for row in rows if row.shares_test_with(metrics)]
    return comparable, [row for row in rows if row.benchmark.headline and row not in comparable]
