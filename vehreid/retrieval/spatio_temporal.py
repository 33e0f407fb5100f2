"""Spatio-temporal fusion (STR): sightings far apart in time and on the road are less alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vehreid.retrieval.distances import Distances, Floats
from vehreid.retrieval.labels import Labels


@dataclass(frozen=True)
class Fusion:
    roads: Floats  # (place, place)
    weight: float


@dataclass(frozen=True)
class FusedDistances(Distances):
    """appearance + weight * time gap * road distance, each as a share of its largest value."""

    appearance: Distances
    query: Labels
    gallery: Labels
    settings: Fusion

    def rows(self) -> Iterator[Floats]:
        query, gallery = self.query, self.gallery
        longest_gap = max(
            query.time.max() - gallery.time.min(), gallery.time.max() - query.time.min()
        )
        roads = self.settings.roads / (self.settings.roads.max() or 1)
        for row, time, place in zip(self.appearance.rows(), query.time, query.place, strict=True):
            gaps = np.abs(gallery.time - time) / (longest_gap or 1)
            yield row / (row.max() or 1) + self.settings.weight * gaps * roads[place, gallery.place]
