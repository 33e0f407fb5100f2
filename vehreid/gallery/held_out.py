"""A dataset's unseen vehicles, in two groups: one to calibrate on and one to check that on."""

import numpy as np

from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.gallery.calibration import Calibration, Rates, require_enough
from vehreid.inference.evaluation import retrieval_labels
from vehreid.inference.model import Model
from vehreid.inference.seen import require_unseen
from vehreid.scoring.labels import encode

MAX_IMAGES = 20_000  # in each group, since the work grows with the square


def calibrate_on(dataset: Dataset, model: Model, rate: float) -> tuple[Calibration, Rates]:
    fitted, checked = _two_groups(dataset)
    require_unseen(model.header.trained_on, fitted, checked)
    fitted_labels, checked_labels = retrieval_labels(fitted, checked)
    require_enough(fitted_labels, rate)
    calibration = Calibration.fit(model.embed(fitted.path.tolist()), fitted_labels, rate)
    vectors = model.embed(checked.path.tolist())
    return calibration, Rates.measure(calibration, vectors, checked_labels)


def _two_groups(dataset: Dataset) -> tuple[Records, Records]:
    """The validation and the test vehicles, or else two halves of the test vehicles."""
    test = _shuffled_by_vehicle(Records.join([dataset.query, dataset.gallery]))
    if len(dataset.val):
        groups = _shuffled_by_vehicle(dataset.val), test
    else:
        is_even = encode(test.vehicle.tolist()) % 2 == 0
        groups = test[is_even], test[~is_even]
    first, second = (group[:MAX_IMAGES] for group in groups)
    if min(len(set(group.vehicle)) for group in (first, second)) < 2:
        raise InputError("Calibration needs two held-out vehicles to fit on, and two to check on.")
    return first, second


def _shuffled_by_vehicle(records: Records) -> Records:
    """Each photo once, even if it is both a query and in the gallery."""
    records = records[np.unique(records.photos(), return_index=True)[1]]
    names, vehicles = np.unique(records.vehicle, return_inverse=True)
    places = np.random.default_rng(0).permutation(len(names))
    return records[np.argsort(places[vehicles], kind="stable")]
