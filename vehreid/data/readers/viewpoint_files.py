"""Giving a dataset its viewpoints from a file of their own."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vehreid.data.readers.csv_files import read_table
from vehreid.data.readers.image_paths import read_paths
from vehreid.data.readers.keypoint_labels import KEYPOINT_FILES, read_keypoints
from vehreid.data.readers.vami_labels import (
    VEHICLEID_FILES,
    VERI_FILES,
    read_vehicleid_mat,
    read_veri_mat,
)
from vehreid.data.readers.viewpoint_words import read_viewpoints
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.files import write_csv
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS

log = logging.getLogger(__name__)

VIEWPOINT_HELP = """\
VAMI needs viewpoint labels, and no benchmark ships with any. Set dataset.viewpoints to one of:
  - for VeRi-776 or VehicleID, a copy of github.com/csyizhou/Vehicle-Re-ID (by VAMI's authors)
  - for VeRi-776, a copy of github.com/Zhongdao/VehicleReIDKeyPointData
  - a CSV file with the columns path and viewpoint (front, front_side, side, rear_side or rear)
Your own labels.csv may have a viewpoint column instead. Some of the images are enough."""


class _LabelSet(NamedTuple):
    dataset: str
    files: tuple[str, ...]
    read: Callable[[Path, Dataset], dict[str, int]]  # one file's viewpoints, by image path or name


_PUBLIC_SETS = (
    _LabelSet("veri", VERI_FILES, read_veri_mat),
    _LabelSet("veri", KEYPOINT_FILES, read_keypoints),
    _LabelSet("vehicleid", VEHICLEID_FILES, read_vehicleid_mat),
)


def with_viewpoints(dataset: Dataset, source: Path) -> Dataset:
    """Label the images that `source` covers, and leave the others as they are."""
    if not source.exists():
        raise InputError(f"dataset.viewpoints: {source} does not exist")
    paths = [
        path
        for split in (dataset.train, dataset.val, dataset.query, dataset.gallery)
        for path in split.path.tolist()
    ]
    if label_set := _public_set(source, dataset.name):
        labels = _read_public_set(label_set, source if source.is_dir() else source.parent, dataset)
    else:
        labels = _read_csv(source, paths)
    found = {
        path: labels.get(path, labels.get(os.path.basename(path), UNKNOWN))  # noqa: PTH119
        for path in paths
    }
    if set(found.values()) <= {UNKNOWN}:
        raise InputError(f"{source} gives a viewpoint to no image of this {dataset.name} dataset")

    def labelled(records: Records) -> Records:
        new = np.array([found[path] for path in records.path.tolist()], dtype=np.int64)
        return replace(records, viewpoint=np.where(new == UNKNOWN, records.viewpoint, new))

    return replace(
        dataset,
        train=labelled(dataset.train),
        val=labelled(dataset.val),
        query=labelled(dataset.query),
        gallery=labelled(dataset.gallery),
    )


def write_viewpoints(file: Path, records: Records, predicted: Iterable[str]) -> None:
    """Write labels that `with_viewpoints` reads, with `predicted` in place of the unknown ones."""
    guesses = iter(predicted)
    rows = (
        {"path": path, "viewpoint": next(guesses), "source": "model-labelled"}
        if view == UNKNOWN
        else {"path": path, "viewpoint": VIEWPOINTS[view], "source": "given"}
        for path, view in zip(records.path.tolist(), records.viewpoint.tolist(), strict=True)
    )
    write_csv(file, rows)


def _public_set(source: Path, dataset_name: str) -> _LabelSet | None:
    """The label set that a folder holds or a file belongs to. None stands for a CSV file."""
    names = {file.name for file in source.iterdir()} if source.is_dir() else {source.name}
    present = [label_set for label_set in _PUBLIC_SETS if names & set(label_set.files)]
    if not present and not source.is_dir() and source.suffix != ".mat":
        return None
    suitable = [label_set for label_set in present if label_set.dataset == dataset_name]
    if not suitable:
        raise InputError(f"{source} holds no known labels for {dataset_name}.\n{VIEWPOINT_HELP}")
    if len(suitable) > 1:
        raise InputError(
            f"{source} holds both public label sets, which often disagree. Set dataset.viewpoints "
            f"to {VERI_FILES[0]} or to {KEYPOINT_FILES[0]} in it"
        )
    return suitable[0]


def _read_public_set(label_set: _LabelSet, folder: Path, dataset: Dataset) -> dict[str, int]:
    labels: dict[str, int] = {}
    for name in label_set.files:
        if (folder / name).exists():
            labels |= label_set.read(folder / name, dataset)
        else:
            log.warning("%s is missing, so those images have no viewpoint", folder / name)
    return labels


def _read_csv(file: Path, paths: list[str]) -> dict[str, int]:
    real_folder = cache(os.path.realpath)  # the same folder may be reached through a link

    def place(path: str) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return real_folder(folder), name

    table = read_table(file, ("path", "viewpoint"))
    images = read_paths(table, file.parent)
    labels: dict[tuple[str, str], int] = {}
    for row, (path, view) in enumerate(zip(images, read_viewpoints(table), strict=True)):
        if view != UNKNOWN and labels.setdefault(place(path), view) != view:
            raise table.error(row, f"{table['path'][row]} has another viewpoint further up")
    places = {path: place(path) for path in paths}
    if strays := sorted(labels.keys() - set(places.values())):
        example = Path(*strays[0])
        log.warning("%s labels %d image(s) not in the dataset: %s", file, len(strays), example)
    return {path: labels[key] for path, key in places.items() if key in labels}
