"""The table of image records that every reader produces."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vehreid.viewpoints import UNKNOWN


@dataclass(frozen=True)
class Records:
    """One row per image, stored by column. An unknown label is "", `UNKNOWN` or NaN."""

    path: NDArray[np.str_]  # absolute
    vehicle: NDArray[np.str_]
    camera: NDArray[np.str_]
    color: NDArray[np.str_]
    type: NDArray[np.str_]
    model: NDArray[np.str_]
    track: NDArray[np.str_]
    viewpoint: NDArray[np.int64]  # index into VIEWPOINTS
    time: NDArray[np.float64]  # seconds, or frames: only differences matter
    burst: NDArray[np.int64]  # shared by a vehicle's near-identical images; no reader gives it

    @classmethod
    def from_columns(cls, path: ArrayLike, vehicle: ArrayLike, **labels: ArrayLike) -> Self:
        """Build a table in which the columns left out are unknown."""
        paths = np.asarray(path, dtype=np.str_)
        unknown: dict[str, Any] = dict.fromkeys(("camera", "color", "type", "model", "track"), "")
        unknown |= {"viewpoint": UNKNOWN, "time": np.nan, "burst": UNKNOWN}
        columns = {name: np.full(len(paths), value) for name, value in unknown.items()}
        for name, values in labels.items():
            columns[name] = np.asarray(values, dtype=columns[name].dtype.type)
        return cls(path=paths, vehicle=np.asarray(vehicle, dtype=np.str_), **columns)

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        names = tables[0].columns()
        return cls(**{name: np.concatenate([getattr(t, name) for t in tables]) for name in names})

    def columns(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def photos(self) -> list[str]:
        """A name for each photo.

        Files of one name, vehicle, camera and time are one photo, as VeRi's queries and their
        copies in its gallery are.
        """
        dated = (self.camera != "") & ~np.isnan(self.time)
        columns = self.path, self.vehicle, self.camera, self.time, dated
        return [
            f"{vehicle} {camera} {time} {path.rpartition(os.sep)[2]}" if known else path
            for path, vehicle, camera, time, known in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]

    def __len__(self) -> int:
        return len(self.path)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        return self.__class__(**{name: column[rows] for name, column in self.columns().items()})


@dataclass(frozen=True)
class Roads:
    """Road distances between cameras."""

    cameras: tuple[str, ...]
    distances: NDArray[np.float64]  # (camera, camera)


@dataclass(frozen=True)
class Dataset:
    """Validation images are matched against each other. An image may be both query and gallery."""

    name: str
    train: Records
    val: Records
    query: Records
    gallery: Records
    protocol: str = "image_to_image"  # the one that published figures on this dataset use
    roads: Roads | None = None

    @property
    def is_unlabelled(self) -> bool:
        """Whether it has training images, and no vehicle id for them."""
        return len(self.train) > 0 and bool((self.train.vehicle == "").all())

    @property
    def lacks_test_set(self) -> bool:
        """As only an unlabelled dataset may. In any other, an empty test set is a mistake."""
        return not (len(self.query) or len(self.gallery)) and self.is_unlabelled

    def without_training_ids(self) -> Self:
        return replace(self, train=replace(self.train, vehicle=np.full(len(self.train), "")))

    def test_only(self) -> Self:
        return replace(self, train=self.train[:0], val=self.val[:0])
