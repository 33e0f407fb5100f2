"""One recording's rows in labels.csv.

They all reach the table in one step, after their images. So a command that is killed has added
either every row or none, and any row shows that the recording is done.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vehreid.data.crops.clock import Clock
from vehreid.data.crops.names import Names
from vehreid.data.crops.sheet import Row, Sheet
from vehreid.data.readers.spellings import camera_key
from vehreid.data.readers.times import read_times_and_kind
from vehreid.errors import InputError

log = logging.getLogger(__name__)

_SINCE_1970 = 1e8  # no recording lasts this many seconds


class Crop(NamedTuple):
    track: int
    seconds: float | None


class Listed(NamedTuple):
    """A recording's rows, by their paths."""

    current: dict[str, Row]
    outdated: dict[str, Row]  # cut from other tracks, or with other settings
    others: list[Row]  # of other recordings, or the user's own


@dataclass(frozen=True)
class Recording:
    camera: str
    names: Names
    clock: Clock | None  # as the user gave it

    def listed(self, sheet: Sheet) -> Listed:
        listed = Listed({}, {}, [])
        for row in sheet.rows:
            if crop := self.names.parse(sheet.get(row, "path")):
                rows = listed.current if crop["recipe"] == self.names.recipe else listed.outdated
                rows[crop[0]] = row
            elif sheet.get(row, "path") != sheet.title_of("path"):  # joined files repeat it
                listed.others.append(row)
        return listed

    def clock_beside(self, sheet: Sheet) -> Clock | None:
        """The clock that goes with the table's other times. None if there is no knowing."""
        others = sheet.table(self.listed(sheet).others)
        times, kind = read_times_and_kind(others)
        if kind is None:
            return self.clock or Clock()
        example = others["time"][np.nanargmin(times)]
        if self.clock:
            if self.clock.kind != kind:
                raise InputError(
                    f"--start is {self.clock.kind}, but each time in {sheet.file} is {kind}, "
                    f"such as {example}. Cameras must share a clock"
                )
            return self.clock
        if kind != Clock().kind or np.nanmin(times) > _SINCE_1970:
            raise InputError(
                f"The times in {sheet.file} are such as {example}. Say with --start when this "
                "recording began, on the same clock"
            )
        timed = {name for name, time in zip(others["camera"], others["time"], strict=True) if time}
        # Two cameras may have started together, but two videos of one camera have not.
        return None if camera_key(self.camera) in map(camera_key, timed) else Clock()

    def enter(self, sheet: Sheet, crops: Mapping[str, Crop]) -> None:
        """Add the rows of these crops, or only set their times if the recording has rows."""
        listed = self.listed(sheet)
        timed = any(crop.seconds is not None for crop in crops.values())
        clock = self.clock_beside(sheet) if timed else None
        self._explain(timed, clock)
        sheet.rows = [row for row in sheet.rows if not self._is_outdated(sheet.get(row, "path"))]
        for path, (track, seconds) in crops.items():
            time = {"time": clock.stamp(seconds) if clock and seconds is not None else ""}
            if not listed.current:
                sheet.add(
                    {"path": path, "camera": self.camera, "track": self.names.track(track)} | time
                )
            elif path in listed.current:
                sheet.set(listed.current[path], time)

    def _is_outdated(self, path: str) -> bool:
        return (crop := self.names.parse(path)) is not None and crop["recipe"] != self.names.recipe

    def _explain(self, timed: bool, clock: Clock | None) -> None:
        again = "Run this again with %s to fill them in."
        if not timed:
            log.info(f"Frames have no timestamps, so their times are left empty. {again}", "--fps")
        elif clock is None:
            cause = "It is not known when this further recording of the camera began"
            log.warning(f"{cause}, so its times are left empty. {again}", "--start")
        elif self.clock is None:
            log.info("Times count from the first frame. If cameras began apart, give --start.")
