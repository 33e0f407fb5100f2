"""A dataset's unseen vehicles, in two groups: one to calibrate on and one to check that on."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vehreid.data.bursts import with_bursts
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.gallery.calibration import Calibration
from vehreid.gallery.fitting import Rates, Target, fit
from vehreid.inference.evaluation import retrieval_labels
from vehreid.inference.model import Model
from vehreid.inference.seen import require_unseen
from vehreid.scoring.labels import members

MAX_IMAGES = 20_000  # in each group, since the work grows with the square
CHECKED_ONE_IN = 5


def open_labelled(root: Path) -> Dataset:
    dataset = read_dataset(DatasetConfig(name="custom", root=root))
    with TemporaryDirectory() as cache:
        return with_bursts(dataset, Path(cache), by_camera=True)


def calibrate_on(
    dataset: Dataset, model: Model, target: Target, gallery_size: int
) -> tuple[Calibration, Rates]:
    fitted, checked = _two_groups(dataset)
    require_unseen(model.header.trained_on, dataset.val, dataset.query, dataset.gallery)
    _require_enough(fitted, checked, target, gallery_size)
    fitted_labels, checked_labels = retrieval_labels(fitted, checked)
    calibration = fit(model.embed(fitted.path.tolist()), fitted_labels, target)
    vectors = model.embed(checked.path.tolist())
    return calibration, Rates.measure(calibration, vectors, checked_labels)


def _two_groups(dataset: Dataset) -> tuple[Records, Records]:
    """Each photo once, even if it is both a query and in the gallery."""
    records = Records.join([dataset.val, dataset.query, dataset.gallery])
    records = records[np.unique(records.photos(), return_index=True)[1]]
    names, vehicles = np.unique(records.vehicle, return_inverse=True)
    random = np.random.default_rng(0)
    places = random.permutation(len(names))[vehicles]
    # Where not all images fit, every vehicle gives its first before any gives its second.
    turns = np.zeros(len(records), int)
    for rows in members(vehicles):
        turns[rows] = random.permutation(len(rows))
    order = np.lexsort([places, turns])
    is_checked = places[order] < _checked_of(len(names))
    return records[order[~is_checked][:MAX_IMAGES]], records[order[is_checked][:MAX_IMAGES]]


def _checked_of(vehicles: int) -> int:
    return max(2, vehicles // CHECKED_ONE_IN)


def _require_enough(fitted: Records, checked: Records, target: Target, gallery_size: int) -> None:
    unit = target.images_counted(fitted.vehicle) if len(fitted) else 1
    to_fit, having = target.vehicles_needed(gallery_size / unit), len(set(fitted.vehicle))
    if having >= to_fit:
        return
    having += len(set(checked.vehicle))
    needed = max(to_fit + 2, math.ceil(to_fit * CHECKED_ONE_IN / (CHECKED_ONE_IN - 1)) - 1)
    message = (
        f"To keep false matches below {100 * target.false_match_rate:g}% with "
        f"{100 * target.confidence:g}% confidence, a gallery of {gallery_size:,} images needs "
        f"{needed:,} held-out vehicles"
    )
    if to_fit > MAX_IMAGES:
        message += f", and calibration can fit on {MAX_IMAGES:,} at most. Allow a higher rate."
    else:
        message += (
            f". There are {having:,}: label {needed - having:,} more, or allow a higher rate."
        )
    if to_fit > target.vehicles_needed(1) and target.images_per_vehicle == 1:
        message += (
            " Each of the gallery's images was counted as another vehicle. "
            "If it holds several of each, say how many with --images-per-vehicle."
        )
    raise InputError(message)
