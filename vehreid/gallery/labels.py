"""The camera, track and time of images, from a table or from Python, read as datasets' are."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from vehreid.data.readers.csv_files import read_table
from vehreid.data.readers.image_paths import read_paths
from vehreid.data.readers.spellings import read_names
from vehreid.data.readers.table import Table
from vehreid.data.readers.times import read_times_and_kind
from vehreid.errors import InputError
from vehreid.gallery.entries import Sighting


def read_sightings(file: Path) -> tuple[dict[str, Sighting], str | None]:
    """Each image that a table lists, and the kind of its times."""
    table = read_table(file, ["path"], Sighting._fields)
    times, kind = read_times_and_kind(table)
    sightings: dict[str, Sighting] = {}
    rows = zip(read_paths(table, file.parent), _sightings(table, times), strict=True)
    for row, (path, sighting) in enumerate(rows):
        if sightings.setdefault(path, sighting) != sighting:
            raise table.error(row, f"{path} is listed already, with another camera, track or time")
    return sightings, kind


def given_sightings(
    count: int, camera: object, track: object, time: object
) -> tuple[list[Sighting], str | None]:
    """Each label is one value for all the images, or one for each."""
    times, kind = given_times(_for_each("time", time, count))
    cameras, tracks = _for_each("camera", camera, count), _for_each("track", track, count)
    return _sightings(_table("camera or track", camera=cameras, track=tracks), times), kind


def given_times(values: Sequence[Any]) -> tuple[list[float], str | None]:
    """Numbers, datetimes or text, in seconds, and their kind."""
    if not all(value is None or isinstance(value, Real) for value in values):
        return read_times_and_kind(_table("The time given", time=values))
    times = [math.nan if value is None else float(value) for value in values]
    return times, None if all(map(math.isnan, times)) else "a number"


def _for_each(label: str, given: object, count: int) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given] * count
    values = list(given.tolist() if hasattr(given, "tolist") else given)  # arrays and tensors
    if len(values) != count:
        raise InputError(f"There are {count:,} images, but {len(values):,} values of {label}.")
    return values


def _table(place: str, **columns: Sequence[object]) -> Table:
    cells = {name: ["" if v is None else str(v) for v in row] for name, row in columns.items()}
    return Table(cells, lambda _: place)


def _sightings(table: Table, times: list[float]) -> list[Sighting]:
    seconds = [time if math.isfinite(time) else None for time in times]
    return list(map(Sighting, _as_typed(table, "camera"), _as_typed(table, "track"), seconds))


def _as_typed(table: Table, column: str) -> list[str | None]:
    """Each name in the first of its spellings."""
    first: dict[str, str | None] = {"": None}
    names = zip(read_names(table, column), table[column], strict=True)
    return [first.setdefault(name, cell) for name, cell in names]
