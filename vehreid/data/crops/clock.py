"""The clock that cameras share, on which a recording starts."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from vehreid.data.readers.table import Table
from vehreid.data.readers.times import read_times_and_kind
from vehreid.errors import InputError


@dataclass(frozen=True)
class Clock:
    start: float = 0
    kind: str = "a number"  # as the readers of tables name it

    @classmethod
    def starting(cls, text: str) -> Self:
        [start], kind = read_times_and_kind(Table({"time": [text.strip()]}, lambda _: "--start"))
        if kind is None or not math.isfinite(start):
            raise InputError(f"--start is {text!r}. Give a time as 2024-01-31T08:15:00, or seconds")
        return cls(start, kind)

    def stamp(self, seconds: float) -> str:
        """In ISO 8601, whose T keeps a spreadsheet from rounding it to the minute."""
        if self.kind == "a number":
            return f"{self.start + seconds:.3f}"
        start = datetime.fromtimestamp(self.start, UTC)
        start = start.replace(tzinfo=None) if self.kind.endswith("no time zone") else start
        moment = start + timedelta(seconds=round(seconds, 3))
        if self.kind.startswith("a date"):
            return moment.isoformat(timespec="milliseconds")
        if moment.date() != start.date():
            raise InputError("The recording runs past midnight, so --start needs the date too")
        return "T" + moment.timetz().isoformat(timespec="milliseconds")
