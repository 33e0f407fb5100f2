"""Viewpoint labels from a file of their own, since no benchmark ships with any."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehreid.data.readers.cells import read_paths, read_viewpoints
from vehreid.data.readers.table import read_table
from vehreid.data.readers.text import line_error, read_fields
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS

log = logging.getLogger(__name__)

VIEWPOINT_HELP = """\
VAMI needs viewpoint labels, and no benchmark ships with any. Set dataset.viewpoints to one of:
  - for VeRi-776 or VehicleID, a copy of github.com/csyizhou/Vehicle-Re-ID (by VAMI's authors)
  - for VeRi-776, a copy of github.com/Zhongdao/VehicleReIDKeyPointData
  - a CSV file with the columns path and viewpoint (front, front_side, side, rear_side or rear)
Your own labels.csv may have a viewpoint column instead. Some of the images are enough."""

# Each label set's viewpoints, in the order of its own codes.
_VAMI_CODES = ("front", "rear", "side", "front_side", "rear_side")
_KEYPOINT_CODES = ("front", "rear", *2 * ("side", "front_side", "rear_side"))  # left, then right

_VERI_FILES = ("veri_train_id_tp_cl_vp.mat", "query_vp.mat", "test_vp.mat")
_KEYPOINT_FILES = ("keypoint_train.txt", "keypoint_test.txt")
_VEHICLEID_FILES = ("vehicle_train_label.mat",)


class _LabelSet(NamedTuple):
    dataset: str
    files: tuple[str, ...]
    read: Callable[[Path, Dataset], dict[str, int]]  # one file's viewpoints by image path


def with_viewpoints(dataset: Dataset, source: Path) -> Dataset:
    """Label the images that `source` covers, and leave the others as they are."""
    if not source.exists():
        raise InputError(f"dataset.viewpoints: {source} does not exist")
    labels = _read_labels(source, dataset)

    def labelled(records: Records) -> Records:
        found = np.array([labels.get(path, UNKNOWN) for path in records.path.tolist()], np.int64)
        return replace(records, viewpoint=np.where(found == UNKNOWN, records.viewpoint, found))

    if all(viewpoint == UNKNOWN for viewpoint in labels.values()):
        raise InputError(f"{source} gives a viewpoint to no image of this {dataset.name} dataset")
    return replace(
        dataset,
        train=labelled(dataset.train),
        val=labelled(dataset.val),
        query=labelled(dataset.query),
        gallery=labelled(dataset.gallery),
    )


def _read_labels(source: Path, dataset: Dataset) -> dict[str, int]:
    """Viewpoints by the paths that the dataset uses."""
    if source.is_dir():
        folder, names = source, {file.name for file in source.iterdir()}
    else:
        folder, names = source.parent, {source.name}
    public = [labels for labels in _PUBLIC_SETS if names & set(labels.files)]
    if not public and source.is_file() and source.suffix != ".mat":
        return _read_csv(source, dataset)
    suitable = [labels for labels in public if labels.dataset == dataset.name]
    if not suitable:
        raise InputError(f"{source} holds no known labels for {dataset.name}.\n{VIEWPOINT_HELP}")
    if len(suitable) > 1:
        raise InputError(
            f"{source} holds both public label sets, which often disagree. Set dataset.viewpoints "
            f"to {_VERI_FILES[0]} or to {_KEYPOINT_FILES[0]} in it"
        )
    labels = {}
    for name in suitable[0].files:  # one file of a set brings the others
        if (folder / name).exists():
            labels |= suitable[0].read(folder / name, dataset)
        else:
            log.warning("%s is missing, so those images have no viewpoint", folder / name)
    return labels


def _read_csv(file: Path, dataset: Dataset) -> dict[str, int]:
    real_folder = cache(os.path.realpath)  # the same folder may be reached through a link

    def place(path: str) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return real_folder(folder), name

    table = read_table(file, ("path", "viewpoint"))
    labels: dict[tuple[str, str], int] = {}
    for row, (path, view) in enumerate(zip(read_paths(table), read_viewpoints(table), strict=True)):
        if view != UNKNOWN and labels.setdefault(place(path), view) != view:
            raise table.error(row, f"{table['path'][row]} has another viewpoint further up")
    places = {path: place(path) for path in _paths(dataset)}
    if strays := sorted(labels.keys() - set(places.values())):
        example = Path(*strays[0])
        log.warning("%s labels %d image(s) not in the dataset: %s", file, len(strays), example)
    return {path: labels[key] for path, key in places.items() if key in labels}


def _read_keypoints(file: Path, dataset: Dataset) -> dict[str, int]:
    views = {str(code): VIEWPOINTS.index(view) for code, view in enumerate(_KEYPOINT_CODES)}
    by_name = {}
    for number, (path, *_, code) in read_fields(file, "image orientation"):
        if code not in views:
            raise line_error(file, number, f"the orientation must be 0 to 7, not {code!r}")
        by_name[_name(path)] = views[code]
    return _by_path(by_name, dataset)


def _read_veri_mat(file: Path, dataset: Dataset) -> dict[str, int]:
    if file.name == _VERI_FILES[0]:
        by_name = _read_struct(file, "train_label")
        # Some images were given to another vehicle after these labels were made.
        names = {_name(path) for path in dataset.train.path.tolist()}
        moved = {name.partition("_")[2]: by_name[name] for name in sorted(by_name.keys() - names)}
        for name in names - by_name.keys():
            by_name[name] = moved.get(name.partition("_")[2], UNKNOWN)
        return _by_path(by_name, dataset)
    # These hold no names, only codes from 1 in the order of the sorted names.
    records = dataset.query if file.name == "query_vp.mat" else dataset.gallery
    codes = _load_mat(file, file.stem).tolist()
    if len(codes) != len(records):
        raise InputError(
            f"{file} has {len(codes):,} labels in file order, but there are {len(records):,} images"
        )
    views = [_vami_viewpoint(file, code, first_code=1) for code in codes]
    return dict(zip(records.path.tolist(), views, strict=True))


def _read_vehicleid_mat(file: Path, dataset: Dataset) -> dict[str, int]:
    # Which of its two codes is the front is not documented; this follows the authors' VeRi labels.
    return _by_path(_read_struct(file, "vehicleid_train_label"), dataset)


def _read_struct(file: Path, variable: str) -> dict[str, int]:
    """Viewpoints by file name, from a MATLAB struct array in which some are empty."""
    rows = _load_mat(file, variable)
    if not {"name", "viewpoint"} <= set(rows.dtype.names or ()):
        raise InputError(f"{file}: {variable} must have the fields name and viewpoint")
    return {
        name: _vami_viewpoint(file, code, first_code=0)
        for name, code in zip(rows["name"], rows["viewpoint"], strict=True)
        if np.size(code)
    }


def _load_mat(file: Path, variable: str) -> NDArray[Any]:
    from scipy.io import loadmat  # slow to import, and seldom needed

    try:
        return np.ravel(loadmat(file, squeeze_me=True)[variable])
    except Exception as error:  # SciPy reports damage with many exception types
        raise InputError(f"{file}: not a MATLAB file that holds {variable} ({error})") from error


def _vami_viewpoint(file: Path, code: float, first_code: int) -> int:
    codes = range(first_code, first_code + len(_VAMI_CODES))
    if code not in codes:
        raise InputError(f"{file}: viewpoints must be {codes[0]} to {codes[-1]}, not {code}")
    return VIEWPOINTS.index(_VAMI_CODES[int(code) - first_code])


def _by_path(by_name: dict[str, int], dataset: Dataset) -> dict[str, int]:
    return {path: by_name[name] for path in _paths(dataset) if (name := _name(path)) in by_name}


def _paths(dataset: Dataset) -> list[str]:
    splits = (dataset.train, dataset.val, dataset.query, dataset.gallery)
    return [path for records in splits for path in records.path.tolist()]


def _name(path: str) -> str:
    return path.rpartition("/")[2]


_PUBLIC_SETS = (
    _LabelSet("veri", _VERI_FILES, _read_veri_mat),
    _LabelSet("veri", _KEYPOINT_FILES, _read_keypoints),
    _LabelSet("vehicleid", _VEHICLEID_FILES, _read_vehicleid_mat),
)
