"""Camera-wise standardising, which takes out of embeddings what all of a camera's images share."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vehreid.errors import InputError
from vehreid.scoring.distances import CHUNK_SIZE, Floats, Indices, normalize_in_place, spans
from vehreid.scoring.inputs import as_names
from vehreid.scoring.labels import encode, members
from vehreid.viewpoints import UNKNOWN

PRIOR_IMAGES = 16  # a camera with this many images lies halfway to the overall statistics
VARIANCE_FLOOR = 0.1  # of the mean variance, so that a nearly constant dimension stays small


@dataclass(frozen=True)
class CameraStatistics:
    """Each camera's mean and deviation in each dimension. No vehicle id is read.

    Cameras are labels of any kind. The overall statistics, in the last row, serve the images
    whose camera is missing (None, NaN or "") or was not among those measured.
    """

    cameras: tuple[Hashable, ...]
    means: Floats  # (cameras + 1, dimensions)
    deviations: Floats

    @classmethod
    def of(cls, vectors: Floats, cameras: Any) -> Self:
        """The vectors are read a few at a time, so they may be a memory map."""
        names = _one_each(cameras, vectors)
        codes = encode(names)
        known = tuple(names[rows[0]] for rows in members(codes - UNKNOWN)[1:])
        # Counts, sums and sums of squares. Those of an unknown camera go in the last row.
        moments = np.zeros((3, len(known) + 1, vectors.shape[1]))
        for camera, rows in _parts(codes, vectors):
            part = vectors[rows].astype(np.float64)
            moments[0, camera] += len(part)
            moments[1, camera] += part.sum(axis=0)
            moments[2, camera] += np.einsum("ij,ij->j", part, part)
        moments[:, -1] = moments.sum(axis=1)
        # The few images of a quiet camera tell more about their vehicles than about the camera.
        overall = moments[:, -1:] / max(len(vectors), 1)
        counts, sums, squares = moments + PRIOR_IMAGES * overall
        means = sums / counts.clip(min=1)
        variances = (squares / counts.clip(min=1) - means**2).clip(min=0)
        variances += VARIANCE_FLOOR * variances[-1].mean() or 1
        return cls(known, means, np.sqrt(variances))

    def apply(self, vectors: Floats, cameras: Any, out: Floats | None = None) -> Floats:
        """Standardised unit vectors, in float32 or in `out`, which may be `vectors` itself."""
        places = {camera: place for place, camera in enumerate(self.cameras)}
        codes = np.array([places.get(name, UNKNOWN) for name in _one_each(cameras, vectors)], int)
        result = np.empty(vectors.shape, np.float32) if out is None else out
        for camera, rows in _parts(codes, vectors):
            centred = vectors[rows] - self.means[camera]
            result[rows] = normalize_in_place(centred / self.deviations[camera])
        return result


def standardise_together(
    query: Floats,
    gallery: Floats,
    query_cameras: list[Any],
    gallery_cameras: list[Any],
    is_in_gallery: NDArray[np.bool_],
) -> tuple[Floats, Floats]:
    """Both sets by the statistics of both. A query that is in the gallery too counts once."""
    statistics = CameraStatistics.of(
        np.concatenate([gallery, query[~is_in_gallery]]),
        [*gallery_cameras, *compress(query_cameras, ~is_in_gallery)],
    )
    return statistics.apply(query, query_cameras), statistics.apply(gallery, gallery_cameras)


def _one_each(cameras: Any, vectors: Floats) -> list[Any]:
    names = as_names(cameras, "cameras")
    if len(names) != len(vectors):
        raise InputError(f"There are {len(vectors)} embeddings, but {len(names)} cameras.")
    return names


def _parts(codes: Indices, vectors: Floats) -> Iterator[tuple[int, Indices]]:
    """Each camera with a few of its rows at a time."""
    for camera, rows in enumerate(members(codes - UNKNOWN), start=UNKNOWN):
        for part in spans(len(rows), CHUNK_SIZE // vectors.shape[1]):
            yield camera, rows[part]
