"""What is known about each image, and which gallery images are a query's matches or junk."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vehreid.scoring.distances import Floats, Indices, ranges, spans
from vehreid.scoring.passages import both, number_passages
from vehreid.viewpoints import UNKNOWN


@dataclass(frozen=True)
class Labels:
    """One row per image. Queries and gallery share their codes; `UNKNOWN` equals nothing."""

    vehicle: Indices
    camera: Indices
    passage: Indices  # equal for one photo, and for the frames of one pass in front of a camera
    track: Indices
    viewpoint: Indices
    place: Indices  # the camera's row in the table of road distances
    time: Floats

    @classmethod
    def from_columns(cls, vehicle: Indices, **known: NDArray[Any]) -> Self:
        """Passages are made of `image`, `track` and `burst`, which near-identical images share."""
        names = "camera", "track", "viewpoint", "place", "image", "burst"
        columns: dict[str, Any] = dict.fromkeys(names, np.full(len(vehicle), UNKNOWN))
        columns |= {"time": np.full(len(vehicle), np.nan)} | known
        frames = columns["track"], columns.pop("burst")
        passage = number_passages(vehicle, columns["camera"], columns.pop("image"), frames)
        return cls(vehicle=vehicle, passage=passage, **columns)

    def __len__(self) -> int:
        return len(self.vehicle)

    def __getitem__(self, rows: Indices | slice) -> Self:
        return self.__class__(**{name: column[rows] for name, column in vars(self).items()})


def encode(names: list[Any]) -> Indices:
    """Number names of any kind in order of appearance. None, NaN and "" become `UNKNOWN`."""
    known = (name for name in dict.fromkeys(names) if name not in (None, "") and name == name)
    codes = {name: code for code, name in enumerate(known)}
    return np.array([codes.get(name, UNKNOWN) for name in names], dtype=np.intp)


def members(groups: Indices) -> list[Indices]:
    """The rows of each group."""
    ends = np.cumsum(np.bincount(groups))
    return np.split(np.argsort(groups, kind="stable"), ends[:-1])


class Pairs(NamedTuple):
    """Queries beside the gallery rows of their own vehicles, in the queries' order."""

    query: Indices
    column: Indices
    is_match: NDArray[np.bool_]  # or else junk

    def of(self, queries: slice) -> "Pairs":
        part = slice(*self.query.searchsorted([queries.start, queries.stop]))
        return Pairs(self.query[part], self.column[part], self.is_match[part])


class Truth:
    """Each query's vehicle in the gallery. Its own passage and its own camera's images are junk."""

    def __init__(self, query: Labels, gallery: Labels) -> None:
        self.query, self.gallery = query, gallery
        self._by_vehicle = np.argsort(gallery.vehicle, kind="stable")
        vehicles = gallery.vehicle[self._by_vehicle]
        self._starts = vehicles.searchsorted(query.vehicle)
        self._sizes = vehicles.searchsorted(query.vehicle, side="right") - self._starts

    def pairs(self, queries: slice) -> Pairs:
        sizes = self._sizes[queries]
        query = np.repeat(np.arange(queries.start, queries.stop), sizes)
        column = self._by_vehicle[ranges(self._starts[queries], sizes)]
        camera = self.query.camera[query]
        junk = (camera == self.gallery.camera[column]) & (camera != UNKNOWN)
        junk |= self.query.passage[query] == self.gallery.passage[column]
        return Pairs(query, column, ~junk)

    def has_match(self) -> NDArray[np.bool_]:
        """By counting the junk, since a parked vehicle's frames make too many pairs to list."""
        vehicle, camera, passage = (
            np.concatenate([getattr(self.query, name), getattr(self.gallery, name)])
            for name in ("vehicle", "camera", "passage")
        )

        def sharing(label: Indices) -> Indices:
            of_query, of_gallery = np.split(both(vehicle, label), [len(self.query)])
            counts = np.bincount(of_gallery[of_gallery != UNKNOWN], minlength=len(label))
            return np.where(of_query == UNKNOWN, 0, counts[of_query])

        return self._sizes > sharing(camera) + sharing(passage) - sharing(both(camera, passage))

    def matches_and_junk(self) -> Iterator[tuple[Indices, Indices]]:
        for _, columns, is_match in map(self.pairs, spans(len(self.query), 1)):
            yield columns[is_match], columns[~is_match]
