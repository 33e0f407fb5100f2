"""The viewpoint labels of VAMI's authors, for VeRi-776 and VehicleID: MATLAB files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehreid.data.records import Dataset
from vehreid.errors import InputError
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS

VERI_FILES = ("veri_train_id_tp_cl_vp.mat", "query_vp.mat", "test_vp.mat")
VEHICLEID_FILES = ("vehicle_train_label.mat",)

# The authors do not document their codes. This order was inferred from the keypoint labels.
_CODE_ORDER = ("front", "rear", "side", "front_side", "rear_side")


def read_veri_mat(file: Path, dataset: Dataset) -> dict[str, int]:
    if file.name == VERI_FILES[0]:
        names = {os.path.basename(path) for path in dataset.train.path.tolist()}  # noqa: PTH119
        return _follow_renames(_read_struct(file, "train_label"), names)
    # The other two hold no names, only codes in the order of the sorted names.
    records = dataset.query if file.name == "query_vp.mat" else dataset.gallery
    codes = _load(file, file.stem).tolist()
    if len(codes) != len(records):
        raise InputError(
            f"{file} has {len(codes):,} labels in file order, but there are {len(records):,} images"
        )
    viewpoints = [_viewpoint(file, code, first_code=1) for code in codes]
    return dict(zip(records.path.tolist(), viewpoints, strict=True))


def read_vehicleid_mat(file: Path, dataset: Dataset) -> dict[str, int]:
    """Its two codes are taken to be front and rear, as the same authors' are for VeRi."""
    return _read_struct(file, "vehicleid_train_label")


def _follow_renames(labels: dict[str, int], names: set[str]) -> dict[str, int]:
    """A few names differ from the release in their vehicle, which is the first part."""
    unclaimed = {name.partition("_")[2]: labels[name] for name in labels if name not in names}
    return {
        name: labels.get(name, unclaimed.get(name.partition("_")[2], UNKNOWN)) for name in names
    }


def _read_struct(file: Path, variable: str) -> dict[str, int]:
    """Viewpoints by file name, from a struct array in which some are empty."""
    rows = _load(file, variable)
    if not {"name", "viewpoint"} <= set(rows.dtype.names or ()):
        raise InputError(f"{file}: {variable} must have the fields name and viewpoint")
    return {
        name: _viewpoint(file, code, first_code=0)
        for name, code in zip(rows["name"], rows["viewpoint"], strict=True)
        if np.size(code)
    }


def _load(file: Path, variable: str) -> NDArray[Any]:
    from scipy.io import loadmat  # slow to import, and seldom needed

    try:
        return np.ravel(loadmat(file, squeeze_me=True)[variable])
    except Exception as error:  # SciPy reports damage with many exception types
        raise InputError(f"{file}: not a MATLAB file that holds {variable} ({error})") from error


def _viewpoint(file: Path, code: float, first_code: int) -> int:
    codes = range(first_code, first_code + len(_CODE_ORDER))
    if code not in codes:
        raise InputError(f"{file}: viewpoints must be {codes[0]} to {codes[-1]}, not {code}")
    return VIEWPOINTS.index(_CODE_ORDER[int(code) - first_code])
