"""How badly each image fits its id, judged by embeddings alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vehreid.scoring.backend import fill_squared_distances
from vehreid.scoring.distances import Floats, Indices, spans
from vehreid.scoring.labels import Labels, members
from vehreid.scoring.passages import both
from vehreid.viewpoints import UNKNOWN

TILE_ROWS = 1000


@dataclass(frozen=True)
class Fit:
    """One value for each image. Similarities are cosines."""

    sighting: Indices
    own: Floats  # the mean similarity to its id's other sightings; NaN if there are none
    rival: Indices  # the most similar image of another id
    to_rival: Floats

    @classmethod
    def of(cls, vectors: Floats, labels: Labels) -> Self:
        """For unit vectors of at least two vehicles."""
        sighting = _sightings(labels)
        of_id, in_id = _sum_of_similarities(vectors, labels.vehicle)
        of_sighting, in_sighting = _sum_of_similarities(vectors, sighting)
        own = (of_id - of_sighting) / np.where(in_id > in_sighting, in_id - in_sighting, np.nan)
        return cls(sighting, own, *_nearest_of_another(vectors, labels.vehicle))

    def doubt(self) -> Floats:
        """Above zero where another id fits better. An id seen once is taken to fit as most do."""
        is_alone = np.isnan(self.own)
        usual = 1 if is_alone.all() else np.nanmedian(self.own)
        return self.to_rival - np.where(is_alone, usual, self.own)


def _sightings(labels: Labels) -> Indices:
    """Frames that were mislabelled together must not vouch for each other.

    A vehicle has one sighting at each camera or, with fewer than two cameras, one in each passage.
    """
    at_camera = both(labels.vehicle, labels.camera)
    codes, firsts = np.unique(at_camera, return_index=True)
    cameras = np.bincount(labels.vehicle[firsts[codes != UNKNOWN]], minlength=len(labels))
    by_camera = (cameras[labels.vehicle] > 1) & (at_camera != UNKNOWN)
    return np.where(by_camera, at_camera, len(labels) + labels.passage)


def _sum_of_similarities(vectors: Floats, groups: Indices) -> tuple[Floats, Indices]:
    """From each vector to all of its group, and the size of that group."""
    sums, sizes = np.zeros(len(vectors)), np.zeros(len(vectors), np.intp)
    for rows in members(np.unique(groups, return_inverse=True)[1]):
        part = vectors[rows].astype(np.float64)
        sums[rows], sizes[rows] = part @ part.sum(axis=0), len(rows)
    return sums, sizes


def _nearest_of_another(vectors: Floats, vehicle: Indices) -> tuple[Indices, Floats]:
    order = np.argsort(vehicle, kind="stable")
    points, vehicle = vectors[order].astype(np.float32, copy=False), vehicle[order]
    nearest, least = np.zeros(len(points), np.intp), np.full(len(points), np.inf)
    buffer = np.empty(TILE_ROWS**2, np.float32)

    def offer(tile: Floats, rows: slice, columns: slice) -> None:
        closer = np.flatnonzero(tile.min(axis=1) < least[rows])  # soon these are few
        best = tile[closer].argmin(axis=1)
        nearest[rows.start + closer] = columns.start + best
        least[rows.start + closer] = tile[closer, best]

    # Distances are symmetric, so each tile below the diagonal also serves as its mirror image.
    for rows in spans(len(points), TILE_ROWS):
        for columns in spans(rows.stop, TILE_ROWS):
            shape = len(points[rows]), len(points[columns])
            tile = buffer[: np.prod(shape)].reshape(shape)
            fill_squared_distances(tile, points[rows], points[columns])
            if vehicle[columns.stop - 1] >= vehicle[rows.start]:
                tile[vehicle[rows, None] == vehicle[columns]] = np.inf
            offer(tile, rows, columns)
            offer(tile.T, columns, rows)
    rival = order[nearest][np.argsort(order)]
    return rival, np.vecdot(vectors, vectors[rival])
