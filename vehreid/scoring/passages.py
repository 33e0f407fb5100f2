"""Which images show one pass of a vehicle in front of one camera."""

from collections.abc import Iterable

import numpy as np

from vehreid.scoring.distances import Indices
from vehreid.viewpoints import UNKNOWN


def number_passages(
    vehicle: Indices, camera: Indices, image: Indices, frames: Iterable[Indices]
) -> Indices:
    """A code for each row. `frames` are labels that neighbouring frames share, such as a track."""
    linked = _link([both(vehicle, label) for label in frames])
    # A tracker may give a vehicle one name at every camera, so cameras part what it has linked.
    lacks_a_camera = np.isin(linked, linked[camera == UNKNOWN])
    return _link([both(linked, np.where(lacks_a_camera, 0, camera)), both(vehicle, image)])


def both(first: Indices, second: Indices) -> Indices:
    """Codes that are equal where both labels are, and `UNKNOWN` where either is."""
    known = (first != UNKNOWN) & (second != UNKNOWN)
    codes = np.full(len(first), UNKNOWN, dtype=np.intp)
    joint = first[known] * (second.max(initial=0) + 1) + second[known]
    codes[known] = np.unique(joint, return_inverse=True)[1]
    return codes


def _link(labels: list[Indices]) -> Indices:
    """The first of all the rows that share any of these labels, also through other rows."""
    # SciPy has connected components, but a gallery search imports this and must start quickly.
    rows = np.arange(len(labels[0]))
    first, before = rows.copy(), rows + 1
    while (first != before).any():
        before = first.copy()
        for label in labels:
            known, least = label != UNKNOWN, np.full(len(rows), len(rows))
            np.minimum.at(least, label[known], first[known])
            first[known] = least[label[known]]
        first = first[first]
    return first
