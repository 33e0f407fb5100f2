"""Jobs side by side: grouped by their settings, averaged over seeds, and set against a baseline."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray
from scipy.special import stdtrit

from vehreid import job_files
from vehreid.config import flatten
from vehreid.errors import InputError
from vehreid.report.saved_results import saved_results

SCORES = ("mAP", "rank1", "rank5", "rank20", "mINP", "cross_view_mAP")
_INCIDENTAL = ("seed", "output_dir", "cache_dir", "retrain", "logger", "trainer")


@dataclass(frozen=True)
class Run:
    """One job's plain scores, or its post-processed ones."""

    folder: Path
    seed: int
    settings: dict[str, Any]
    scores: Mapping[str, Any]
    by_vehicle: Mapping[str, Any]  # for each score, every test vehicle's sum and count
    test: tuple[str, str]  # the test set's fingerprint, and the protocol
    seconds: float  # of training, in all the stages


class Difference(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Group:
    """Runs that differ in nothing but their seeds."""

    label: dict[str, Any]  # the settings that tell it from the other groups
    runs: dict[int, Run]

    def mean(self, score: str) -> float | None:
        values = self._values(score)
        return float(np.mean(values)) if values else None

    def deviation(self, score: str) -> float | None:
        values = self._values(score)
        return float(np.std(values, ddof=1)) if len(values) > 1 else None

    @property
    def seconds(self) -> float:
        return float(np.mean([run.seconds for run in self.runs.values()]))

    def minus(self, baseline: "Group", score: str) -> Difference | None:
        """None unless the two share seeds, the test set and the protocol."""
        seeds = sorted(self.runs.keys() & baseline.runs.keys())
        runs = [[group.runs[seed] for seed in seeds] for group in (self, baseline)]
        tests = {run.test for side in runs for run in side}
        if self is baseline or len(tests) != 1 or self.mean(score) is None:
            return None
        ours, theirs = (np.array([run.by_vehicle[score] for run in side]) for side in runs)
        if not np.array_equal(ours[:, 1], theirs[:, 1]):
            return None
        return paired_interval(ours[:, 0] - theirs[:, 0], ours[0, 1])

    def _values(self, score: str) -> list[float]:
        return [run.scores[score] for run in self.runs.values() if run.scores[score] is not None]


def paired_interval(gains: NDArray[np.float64], queries: NDArray[np.float64]) -> Difference | None:
    """A 95% interval that allows for other seeds and for other test vehicles.

    `gains`, (seed, vehicle), are sums over each vehicle's `queries`. The two variances are added,
    with the degrees of freedom of Welch and Satterthwaite.
    """
    gains, queries = gains[:, queries > 0], queries[queries > 0]
    seeds, vehicles = gains.shape
    if vehicles < 2:
        return None
    by_seed = gains.sum(axis=1) / queries.sum()
    mean = float(by_seed.mean())
    residuals = (gains.mean(axis=0) - mean * queries) / queries.sum()
    parts = [(np.square(residuals).sum() * vehicles / (vehicles - 1), vehicles - 1)]
    if seeds > 1:
        parts.append((by_seed.var(ddof=1) / seeds, seeds - 1))
    variance = sum(part for part, _ in parts)
    if variance < 1e-30:
        return Difference(mean, mean, mean)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    return Difference(mean, mean - reach, mean + reach)


def read_groups(paths: Iterable[Path]) -> list[Group]:
    """`paths` are jobs' folders or their parents. Groups keep the order of their first jobs."""
    folders = dict.fromkeys(folder.resolve() for path in paths for folder in _job_folders(path))
    grouped: dict[str, dict[int, Run]] = defaultdict(dict)
    for run in (run for folder in folders for run in _read_runs(folder)):
        twin = grouped[json.dumps(run.settings, sort_keys=True)].setdefault(run.seed, run)
        if twin.by_vehicle != run.by_vehicle:
            raise InputError(
                f"{twin.folder} and {run.folder} have the same settings and seed but other scores, "
                "so their code, data or hardware differed. Leave one of them out."
            )
    settings = [next(iter(runs.values())).settings for runs in grouped.values()]
    keys = _telling_keys(settings)
    return [
        Group({key: values.get(key) for key in keys}, runs)
        for values, runs in zip(settings, grouped.values(), strict=True)
    ]


def _job_folders(path: Path) -> list[Path]:
    found = list(path.glob(job_files.METRICS)) or sorted(path.glob(f"*/{job_files.METRICS}"))
    if not found:
        raise InputError(f"{path} is not a finished job, and holds none.")
    return [file.parent for file in found]


def _read_runs(folder: Path) -> list[Run]:
    with saved_results(folder) as (config, metrics, by_vehicle):
        if by_vehicle is None:
            raise FileNotFoundError(f"it has no {job_files.BY_VEHICLE}")
        config["stages"] = {name: config["stages"][name] for name in metrics["stages"]}
        settings = flatten({key: value for key, value in config.items() if key not in _INCIDENTAL})
        settings |= {
            "precision": metrics["precision"],
            "model.attention": bool(config["model"].get("attention")),
        }
        test = by_vehicle["test_set"], metrics["protocol"]
        seconds = sum(stage["training_seconds"] for stage in metrics["stages"].values())
        runs = []
        for kind, scores in (("plain", metrics), ("post_processed", metrics.get("post_processed"))):
            if scores:
                named = settings | {"scores": " + ".join(scores.get("steps", ["plain"]))}
                sums = by_vehicle[kind]
                runs.append(Run(folder, config["seed"], named, scores, sums, test, seconds))
        return runs


def _telling_keys(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that vary, other than by an ablation's own doing."""

    def varies(key: str) -> bool:
        values = defaultdict(set)
        for row in settings:
            if key in row:
                setter = row["ablation"] if key in _keys_of_ablation(row["ablation"]) else None
                values[setter].add(repr(row[key]))
        return any(len(found) > 1 for found in values.values())

    keys = dict.fromkeys(["ablation", *(key for row in settings for key in row)])
    return list(filter(varies, keys))


@cache
def _keys_of_ablation(name: str | None) -> set[str]:
    file = files("vehreid.conf") / "ablation" / f"{name}.yaml"
    keys = set(flatten(yaml.safe_load(file.read_bytes()))) if file.is_file() else set()
    return (keys | {"stage"} if "defaults" in keys else keys) - {"ablation"}
