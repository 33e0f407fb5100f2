"""Reading a job's settings and scores from its folder."""

import csv
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from vehreid import job_files
from vehreid.errors import InputError


class SavedResults(NamedTuple):
    config: dict[str, Any]
    metrics: dict[str, Any]
    by_vehicle: dict[str, Any] | None  # None if its file was left behind


@contextmanager
def saved_results(folder: Path) -> Iterator[SavedResults]:
    """Whatever the caller then finds missing or malformed is blamed on the job's files."""
    if not (folder / job_files.METRICS).is_file():
        raise InputError(f"{folder} is not the folder of a finished job: no {job_files.METRICS}.")
    by_vehicle = folder / job_files.BY_VEHICLE
    with _blamed_on(folder):
        saved = SavedResults(
            yaml.safe_load((folder / job_files.CONFIG).read_bytes()),
            json.loads((folder / job_files.METRICS).read_bytes()),
            json.loads(by_vehicle.read_bytes()) if by_vehicle.exists() else None,
        )
        is_unscored = "protocol" in saved.metrics and saved.metrics["protocol"] is None
    if is_unscored:
        raise InputError(
            f"The job in {folder} had no test set, so it has no scores to report or compare. Its "
            f"losses are in {job_files.HISTORY}, and `vehreid evaluate` scores its model on "
            "labelled images."
        )
    with _blamed_on(folder):
        yield saved


@contextmanager
def _blamed_on(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, csv.Error, yaml.YAMLError) as error:
        raise InputError(f"The job in {folder} is damaged or incomplete: {error}") from None


def may_have_counted_frames(config: Mapping[str, Any], metrics: Mapping[str, Any]) -> bool:
    """0.2.0 could match a query with its own video frames, except on a benchmark."""
    is_old = "data" not in metrics
    return is_old and bool(metrics["dataset"] == "custom" or config["evaluation"]["protocol"])
