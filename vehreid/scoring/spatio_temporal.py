"""Spatio-temporal fusion (STR): sightings far apart in time and on the road are less alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vehreid.fingerprint import incidental
from vehreid.scoring.distances import Distances, Floats
from vehreid.scoring.labels import Labels


@dataclass(frozen=True)
class Fusion:
    roads: Floats  # (place, place)
    weight: float


@incidental  # no training uses it
class FusedDistances(Distances):
    """appearance + weight * time gap * road distance, each as a share of its largest value."""

    def __init__(
        self, appearance: Distances, query: Labels, gallery: Labels, settings: Fusion
    ) -> None:
        self.appearance, self.query, self.gallery = appearance, query, gallery
        longest_gap = max(
            query.time.max() - gallery.time.min(), gallery.time.max() - query.time.min()
        )
        scale = settings.weight / (longest_gap or 1) / (settings.roads.max() or 1)
        self._roads = scale * settings.roads

    def blocks(self) -> Iterator[slice]:
        return self.appearance.blocks()

    def matrix(self, queries: slice) -> Floats:
        appearance = self.appearance.matrix(queries)
        largest = appearance.max(axis=1, keepdims=True)
        gaps = np.abs(self.gallery.time - self.query.time[queries, None])
        roads = self._roads[self.query.place[queries]][:, self.gallery.place]
        return appearance / np.where(largest == 0, 1, largest) + gaps * roads
