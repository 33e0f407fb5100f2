"""What is known about each image, and which gallery images are a query's matches or junk."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vehreid.retrieval.distances import Floats, Indices
from vehreid.viewpoints import UNKNOWN


@dataclass(frozen=True)
class Labels:
    """One row per image. Queries and gallery share their codes; `UNKNOWN` equals nothing."""

    vehicle: Indices
    camera: Indices
    image: Indices  # equal where a query and a gallery row are the same file
    track: Indices
    viewpoint: Indices
    place: Indices  # the camera's row in the table of road distances
    time: Floats

    @classmethod
    def from_columns(cls, vehicle: Indices, **known: NDArray[Any]) -> Self:
        unknown: dict[str, Any] = {f.name: np.full(len(vehicle), UNKNOWN) for f in fields(cls)}
        return cls(**unknown | {"vehicle": vehicle, "time": np.full(len(vehicle), np.nan)} | known)

    def __len__(self) -> int:
        return len(self.vehicle)

    def __getitem__(self, rows: Indices | slice) -> Self:
        return self.__class__(**{name: column[rows] for name, column in vars(self).items()})


def encode(names: list[Any]) -> Indices:
    """Number names of any kind in order of appearance. None, NaN and "" become `UNKNOWN`."""
    known = (name for name in dict.fromkeys(names) if name not in (None, "") and name == name)
    codes = {name: code for code, name in enumerate(known)}
    return np.array([codes.get(name, UNKNOWN) for name in names], dtype=np.intp)


def members(groups: Indices, count: int = 0) -> list[Indices]:
    """The rows of each group, for at least `count` groups."""
    ends = np.cumsum(np.bincount(groups, minlength=count))
    return np.split(np.argsort(groups, kind="stable"), ends[:-1])


def matches_and_junk(query: Labels, gallery: Labels) -> Iterator[tuple[Indices, Indices]]:
    """Each query's vehicle in the gallery. Its own image and its own camera's are junk."""
    images_of = members(gallery.vehicle, query.vehicle.max(initial=0) + 1)
    for vehicle, camera, image in zip(query.vehicle, query.camera, query.image, strict=True):
        own = images_of[vehicle]
        junk = (gallery.camera[own] == camera) if camera != UNKNOWN else np.zeros(len(own), bool)
        if image != UNKNOWN:
            junk |= gallery.image[own] == image
        yield own[~junk], own[junk]
