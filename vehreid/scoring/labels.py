"""What is known about each image, and which gallery images are a query's matches or junk."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vehreid.scoring.distances import Floats, Indices, ranges, spans
from vehreid.viewpoints import UNKNOWN

QUERIES_AT_ONCE = 128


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
    """Each query's vehicle in the gallery. Its own image and its own camera's are junk."""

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
        camera, image = self.query.camera[query], self.query.image[query]
        junk = (camera == self.gallery.camera[column]) & (camera != UNKNOWN)
        junk |= (image == self.gallery.image[column]) & (image != UNKNOWN)
        return Pairs(query, column, ~junk)

    def has_match(self) -> NDArray[np.bool_]:
        matched = np.zeros(len(self.query), dtype=bool)
        for pairs in map(self.pairs, spans(len(self.query), QUERIES_AT_ONCE)):
            matched[pairs.query[pairs.is_match]] = True
        return matched

    def matches_and_junk(self) -> Iterator[tuple[Indices, Indices]]:
        for _, columns, is_match in map(self.pairs, spans(len(self.query), 1)):
            yield columns[is_match], columns[~is_match]
