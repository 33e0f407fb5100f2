"""Scoring the vehicles that were found against true ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vehreid.data.digests import looking_once, readable_digests
from vehreid.data.readers.csv_files import read_table
from vehreid.data.readers.image_paths import read_paths
from vehreid.data.readers.spellings import read_vehicles
from vehreid.data.records import Records
from vehreid.errors import InputError
from vehreid.gallery.disk import Disk
from vehreid.gallery.linking.vehicles import Vehicles
from vehreid.inference.seen import find_seen
from vehreid.inference.trained_on import TrainedOn
from vehreid.scoring.distances import Indices
from vehreid.scoring.labels import encode
from vehreid.viewpoints import UNKNOWN


@dataclass(frozen=True)
class PairScores:
    """Of pairs of tracks in different cameras. A share of no pairs at all is None."""

    precision: float | None
    recall: float | None
    f1: float | None
    linked_pairs: int
    true_pairs: int
    images: int  # that have a true id


def pair_scores(found: Vehicles, camera: Indices, true_vehicle: Indices) -> PairScores:
    """Images whose true vehicle is UNKNOWN are left out."""
    known = true_vehicle != UNKNOWN
    columns = np.array([found.track, camera, found.vehicle, true_vehicle])[:, known]
    _, cameras, linked, true = np.unique(columns, axis=1)

    def pairs_across_cameras(*labels: Indices) -> int:
        return _pairs_sharing(*labels) - _pairs_sharing(*labels, cameras)

    right = pairs_across_cameras(linked, true)
    made, wanted = pairs_across_cameras(linked), pairs_across_cameras(true)
    shares = (right / whole if whole else None for whole in (made, wanted, (made + wanted) / 2))
    precision, recall, f1 = shares
    return PairScores(precision, recall, f1, made, wanted, int(known.sum()))


def _pairs_sharing(*labels: Indices) -> int:
    counts = np.unique(labels, axis=1, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def read_truth(file: Path) -> dict[str, str]:
    """The true id of each image, by its real path. Rows without an id are left out."""
    table = read_table(file, ["path", "vehicle_id"])
    rows = [row for row, cell in enumerate(table["vehicle_id"]) if cell]
    if not rows:
        raise InputError(f"{file} gives no vehicle_id.")
    table, disk = table.only(rows), Disk()
    if "model-labelled" in table["source"]:
        row = table["source"].index("model-labelled")
        raise table.error(row, "this id is model-labelled, and a score needs true ids")
    truth: dict[str, str] = {}
    labelled = zip(read_paths(table, file.parent), table["path"], read_vehicles(table), strict=True)
    for row, (path, as_typed, vehicle) in enumerate(labelled):
        if truth.setdefault(disk.real_path(path), vehicle) != vehicle:
            raise table.error(row, f"{path} is listed already, with another vehicle_id")
        truth[as_typed] = vehicle  # the name of an image that was added from memory
    return truth


def true_vehicles(truth: dict[str, str], paths: Sequence[str]) -> Indices:
    disk = Disk()
    ids = encode([truth.get(path) or truth.get(disk.real_path(path)) for path in paths])
    if (ids == UNKNOWN).all():
        raise InputError(
            f"The true ids are for none of the gallery's images, such as {paths[0]}. "
            f"They begin with {next(iter(truth))}."
        )
    return ids


@looking_once()
def learned_without_labels(trained_on: TrainedOn, paths: list[str]) -> bool:
    """Whether the model trained on these images. If it read their ids too, that is an error."""
    readable = list(readable_digests(paths, None)[0])
    images = Records.from_columns(readable, [""] * len(readable))
    if seen := find_seen(trained_on.with_labels, images):
        raise InputError(
            f"The model was trained with labels on {len(seen):,} of the images that have a true "
            f"id, or on copies of them, such as {seen[0]}, so the score would flatter it. Leave "
            "their vehicles out of the table of true ids."
        )
    return trained_on.labelled is not None and bool(find_seen(trained_on, images))
