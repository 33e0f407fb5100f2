"""What a tracker knows of each image, with no label from a person."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vehreid.data.records import Records
from vehreid.viewpoints import UNKNOWN


@dataclass(frozen=True)
class Sightings:
    """One entry for each image. Cameras and tracks are numbered from 0."""

    path: NDArray[np.str_]
    camera: NDArray[np.int64]  # -1 where it is not known
    track: NDArray[np.int64]  # of one camera; an image that has no track is one by itself
    time: NDArray[np.float64]  # NaN where it is not known

    @classmethod
    def of(cls, records: Records) -> Self:
        camera, name = _numbered(records.camera), _numbered(records.track)
        alone = np.where(name == UNKNOWN, np.arange(len(records)), UNKNOWN)
        _, track = np.unique(np.stack([alone, camera, name], 1), axis=0, return_inverse=True)
        return cls(records.path, camera, track.ravel(), records.time)


def _numbered(names: NDArray[np.str_]) -> NDArray[np.int64]:
    known = np.unique(names[names != ""])
    return np.where(names == "", UNKNOWN, np.searchsorted(known, names))
