"""The parts of a test set that are small enough to embed or to draw. The draws never vary."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vehreid.data.records import Dataset, Records
from vehreid.scoring.distances import Indices
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS


def distinct_files(test_set: Dataset) -> Records:
    """One row for each file, sorted by path."""
    both = Records.join([test_set.query, test_set.gallery])
    return both[np.unique(both.path, return_index=True)[1]]


def within_budget(test_set: Dataset, max_images: int) -> Dataset:
    """Random vehicles with all their images, so that no query loses a match."""
    vehicles, sizes = np.unique(distinct_files(test_set).vehicle, return_counts=True)
    kept, room = [], max_images
    for index in np.random.default_rng(0).permutation(len(vehicles)):
        if sizes[index] <= room:
            kept.append(vehicles[index])
            room -= sizes[index]
    query, gallery = (r[np.isin(r.vehicle, kept)] for r in (test_set.query, test_set.gallery))
    return replace(test_set, query=query, gallery=gallery)


def some_vehicles(records: Records, vehicles: int, images_each: int) -> Records:
    """Random images of random vehicles. A vehicle with one image comes last, as it shows least."""
    shuffled = _shuffled(records)
    names, sizes = np.unique(shuffled.vehicle, return_counts=True)
    order = np.random.default_rng(0).permutation(len(names))
    chosen = names[sorted(order, key=lambda index: bool(sizes[index] == 1))[:vehicles]]
    return Records.join([shuffled[shuffled.vehicle == name][:images_each] for name in chosen])


def one_per_viewpoint(records: Records) -> Records:
    """Without viewpoint labels, as many images of different vehicles."""
    shuffled = _shuffled(records)
    labelled = shuffled[shuffled.viewpoint != UNKNOWN]
    if len(np.unique(labelled.viewpoint)) > 1:
        return labelled[np.unique(labelled.viewpoint, return_index=True)[1]]
    return shuffled[first_of_each(shuffled.vehicle)[: len(VIEWPOINTS)]]


def first_of_each(labels: NDArray[np.str_]) -> Indices:
    """The rows at which a label first appears, in order."""
    return np.sort(np.unique(labels, return_index=True)[1])


def _shuffled(records: Records) -> Records:
    return records[np.random.default_rng(0).permutation(len(records))]
