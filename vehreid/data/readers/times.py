"""A column of times, in whichever spelling it was saved."""

import re
import unicodedata
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

from vehreid.data.readers.table import Table
from vehreid.data.readers.text import BLANKS

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_COMPACT_DATE = re.compile(r"(19|20)\d{12}")  # 20240131081500
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SHORTENED = re.compile(r"\d([.,]\d{1,5})?E\+1\d")  # milliseconds since 1970, as 1.71E+12
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{2,4})(?!\d)")
_EXIF_DATE = re.compile(r"^(\d{4}):(\d\d):(\d\d)")
_NO_DATE = datetime(1904, 1, 1)  # fills in what a cell leaves out; a leap year
_SERIAL_YEAR_1970, _SERIAL_YEAR_2000, _SERIAL_YEAR_2050 = 25_569, 36_526, 54_789
_DAY = 86_400
_ADVICE = "write times as 2024-01-31 08:15:00, or as seconds"


def read_times(table: Table) -> list[float]:
    """The `time` column in seconds, or as it stands if it holds numbers. Empty cells are NaN."""
    return read_times_and_kind(table)[0]


def read_times_and_kind(table: Table) -> tuple[list[float], str | None]:
    """Also what they all are, such as "a number" or "a date with a time zone"."""
    if not any(table["time"]):
        return [np.nan] * len(table), None
    day_first = _is_day_first(table)
    times = []
    first_kind = None
    for row, typed in enumerate(table["time"]):
        cell = unicodedata.normalize("NFKC", typed)
        if cell.casefold() in BLANKS:
            times.append(np.nan)
            continue
        try:
            time, kind = _parse(cell, day_first)
        except (ValueError, OverflowError):
            raise table.error(row, f"time {cell!r} is unclear; {_ADVICE}") from None
        first_kind = first_kind or kind
        if kind != first_kind:
            raise table.error(row, f"time {cell!r} is {kind}, but the first time is {first_kind}")
        times.append(time)
    if first_kind == "a number" and (dates := _from_serial_dates(table, times)) is not times:
        return dates, "a date with no time zone"
    return times, first_kind


def _from_serial_dates(table: Table, numbers: list[float]) -> list[float]:
    """A spreadsheet saves an unformatted date as its count of days. Other numbers stay."""
    days = np.array(numbers)
    if np.nanmin(days) < _SERIAL_YEAR_2000 or np.nanmax(days) > _SERIAL_YEAR_2050:
        return numbers
    decimals = max(len(re.split("[.,]", f"{cell}.")[1]) for cell in table["time"])
    if decimals <= 3:  # frames, or seconds to the millisecond
        return numbers
    seconds = (days - _SERIAL_YEAR_1970) * _DAY
    uneven = np.abs(seconds - seconds.round()) > _DAY * 10.0**-decimals + 1e-3
    if uneven.any():
        row = int(uneven.argmax())
        cause = f"time {table['time'][row]!r} may be seconds, or a spreadsheet's count of days"
        raise table.error(row, f"{cause}; {_ADVICE} with at most three decimals")
    return seconds.round().tolist()


def _parse(cell: str, day_first: bool) -> tuple[float, str]:
    """A time, and its kind: times of different kinds cannot be compared."""
    if cell.isdecimal() and len(cell) < 14:  # frames and whole seconds, quickly
        return float(cell), "a number"
    if _NUMBER.fullmatch(cell) and not _COMPACT_DATE.fullmatch(cell):
        if _THOUSANDS.fullmatch(cell):
            raise ValueError("the comma may mark decimals or thousands")
        if _SHORTENED.fullmatch(cell):
            raise ValueError("a spreadsheet has rounded it")
        return float(cell.replace(",", ".")), "a number"
    try:
        moment = datetime.fromisoformat(cell)  # the common case, and many times faster
    except ValueError:
        if not re.search(r"\d:\d\d|\d{4}", cell):  # dateutil would find a date in "12 km"
            raise
        moment = parser.parse(
            _EXIF_DATE.sub(r"\1-\2-\3", cell),
            default=_NO_DATE,
            dayfirst=day_first and _YEAR_LAST.search(cell) is not None,
            tzinfos=_zone_offset,
        )
    kind = "a time of day" if moment.year == _NO_DATE.year else "a date"
    kind += " with a time zone" if moment.tzinfo else " with no time zone"
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), kind


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("names such as CST stand for several zones")
    return offset


def _is_day_first(table: Table) -> bool:
    """Whether 01/02/2024 is in February. Only a day past the 12th, in any row, can settle that."""
    cells = table["time"]
    proofs: dict[bool, int] = {}
    doubtful = None
    for row, cell in enumerate(cells):
        if not cell.isdecimal() and (date := _YEAR_LAST.search(cell)):
            first, second = int(date[1]), int(date[3])
            if len(date[4]) < 4:
                raise table.error(row, f"time {cell!r} does not say which is the year; {_ADVICE}")
            if max(first, second) > 12:
                proofs.setdefault(first > 12, row)
            elif first != second and doubtful is None:
                doubtful = row
    if len(proofs) == 2:
        earlier, later = proofs.values()
        cause = f"time {cells[later]!r} orders day and month unlike {cells[earlier]!r}"
        raise table.error(later, f"{cause}; {_ADVICE}")
    if doubtful is not None and not proofs:
        cause = f"time {cells[doubtful]!r} may have the day or the month first"
        raise table.error(doubtful, f"{cause}; {_ADVICE}")
    return True in proofs
