"""Narrowing a search to some cameras and a span of time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from vehreid.data.readers.spellings import camera_key
from vehreid.errors import InputError
from vehreid.gallery.entries import Entry
from vehreid.gallery.labels import given_times
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Ids, Tables

_key = lru_cache(maxsize=4096)(camera_key)


@dataclass(frozen=True)
class Selection:
    """Both ends of the span count. An image whose camera or time is unknown is not selected."""

    cameras: dict[str, str]  # as given, by key; none is all
    span: tuple[float, float] | None

    @classmethod
    def parse(cls, camera: object, after: object, before: object, time_kind: str | None) -> Self:
        is_one = isinstance(camera, str) or not isinstance(camera, Iterable)
        names = [] if camera is None else [camera] if is_one else camera
        cameras = {_key(name): name for name in map(str, names)}  # type: ignore[call-overload]
        if after is None and before is None:
            return cls(cameras, None)
        start = -math.inf if after is None else _seconds(after, time_kind)
        end = math.inf if before is None else _seconds(before, time_kind)
        if start > end:
            raise InputError(f"No time is both after {after} and before {before}.")
        return cls(cameras, (start, end))

    def __contains__(self, entry: Entry) -> bool:
        if self.cameras and (entry.camera is None or _key(entry.camera) not in self.cameras):
            return False
        return not self.span or (
            entry.time is not None and self.span[0] <= entry.time <= self.span[1]
        )


class Selector:
    """Keeps every image's cameras and times in memory, and follows what any process changes."""

    def __init__(self, store: GalleryStore) -> None:
        self._store = store
        self._start_over(edits=0)

    def ids(self, selection: Selection) -> Ids:
        """In rising order."""
        self._store.read(self._catch_up)
        chosen = np.ones(len(self._rows), bool)
        if unknown := sorted(selection.cameras.keys() - self._codes.keys()):
            known = ", ".join(sorted(self._names.values())[:20])
            raise InputError(
                f"The gallery has no image from camera {selection.cameras[unknown[0]]!r}. "
                + (f"It has {known}." if known else "Index a table with a camera column.")
            )
        if selection.cameras:
            chosen &= np.isin(self._rows["camera"], [self._codes[c] for c in selection.cameras])
        if span := selection.span:
            chosen &= (span[0] <= self._rows["time"]) & (self._rows["time"] <= span[1])
        return np.unique(self._rows["id"][chosen])

    def _start_over(self, edits: int) -> None:
        self._edits, self._last_id = edits, 0
        self._codes: dict[str, int] = {}
        self._names: dict[str, str] = {}
        self._rows = np.empty(0, [("id", np.int64), ("camera", np.int64), ("time", np.float64)])

    def _catch_up(self, tables: Tables) -> None:
        if tables.settings.edits != self._edits:
            self._start_over(tables.settings.edits)
        rows = [
            (image, self._code(entry.camera), math.nan if entry.time is None else entry.time)
            for image, names in tables.images(after=self._last_id).items()
            for entry in names
        ]
        self._rows = np.concatenate([self._rows, np.array(rows, self._rows.dtype)])
        self._last_id = tables.settings.last_id

    def _code(self, camera: str | None) -> int:
        if camera is None:
            return -1
        self._names.setdefault(_key(camera), camera)
        return self._codes.setdefault(_key(camera), len(self._codes))


def _seconds(given: object, time_kind: str | None) -> float:
    if time_kind is None:
        raise InputError("The gallery has no times. Index a table with a time column.")
    (seconds,), kind = given_times([given])
    if kind != time_kind:
        raise InputError(f"{given} is {kind or 'no time'}, but the gallery's are each {time_kind}.")
    return seconds
