"""A gallery of tracks instead of images."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from vehreid.scoring.distances import Distances, Floats, Indices, normalize_in_place, ranges
from vehreid.scoring.labels import Labels
from vehreid.viewpoints import UNKNOWN


class Tracks:
    """A track is one vehicle at one camera. An image without a track label is its own track."""

    def __init__(self, images: Labels) -> None:
        self.images = images
        name = np.where(images.track == UNKNOWN, -1 - np.arange(len(images)), images.track)
        keys = np.stack([images.vehicle, images.camera, name], axis=1)
        _, self._first, self.of_image = np.unique(
            keys, axis=0, return_index=True, return_inverse=True
        )

    def labels(self) -> Labels:
        """One row per track. It has a viewpoint only if all its images agree on one."""
        first = self.images[self._first]
        dissent = self._mean(1.0 * (self.images.viewpoint != first.viewpoint[self.of_image]))
        return replace(
            first,
            viewpoint=np.where(dissent > 0, UNKNOWN, first.viewpoint),
            time=self._mean(self.images.time),
        )

    def mean_embeddings(self, embeddings: Floats) -> Floats:
        # Left unscaled, the short means of varied tracks would be near to every query.
        return normalize_in_place(self._mean(embeddings))

    def _mean(self, values: Floats) -> Floats:
        weights = (1 / np.bincount(self.of_image)[self.of_image]).astype(values.dtype)
        return sparse.csr_array((weights, (self.of_image, np.arange(len(values))))) @ values


class NearestInTrack(Distances):
    """A track is as near as its nearest image."""

    def __init__(self, images: Distances, tracks: Tracks) -> None:
        self.images = images
        self._by_track = np.argsort(tracks.of_image, kind="stable")
        self._sizes = np.bincount(tracks.of_image)
        self._starts = self._sizes.cumsum() - self._sizes

    def blocks(self) -> Iterator[slice]:
        return self.images.blocks()

    def matrix(self, queries: slice) -> Floats:
        by_track = self.images.matrix(queries).take(self._by_track, axis=1)
        return np.minimum.reduceat(by_track, self._starts, axis=1)

    def margin(self, queries: Indices, values: Floats) -> Floats:
        return self.images.margin(queries, values)

    def refine(self, queries: Indices, columns: Indices, values: Floats) -> Floats:
        sizes = self._sizes[columns]
        images = self._by_track[ranges(self._starts[columns], sizes)]
        precise = self.images.refine(queries.repeat(sizes), images, values.repeat(sizes))
        return np.minimum.reduceat(precise, sizes.cumsum() - sizes)
