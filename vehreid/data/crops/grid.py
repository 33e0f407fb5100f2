"""Lines of numbers as trackers write them, and as spreadsheets and editors save them again."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vehreid.data.crops.tracks import Floats, Integers
from vehreid.data.readers.text import read_text
from vehreid.errors import InputError

_LARGEST = 2**53  # beyond this, whole numbers lose digits
_FILLED = re.compile(r"""[\s,;|"']*[^\s,;|"']""")


def read_lines(file: Path) -> dict[int, str]:
    """The lines that hold something, by their numbers."""
    lines = enumerate(read_text(file).replace('"', "").split("\n"), start=1)
    return {number: line for number, line in lines if _FILLED.match(line)}


def delimiter_of(line: str) -> str | None:
    """None stands for any run of spaces and tabs."""
    if marks := [mark for mark in ";|" if mark in line]:
        return marks[0]
    return "," if line.count(",") >= len(line.split()) - 1 and "\t" not in line.strip() else None


def cells_of(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip() for cell in line.rstrip(f"{delimiter or ''} \t").split(delimiter)]


def number_in(cell: str) -> float:
    """NaN if it holds none."""
    with suppress(ValueError):
        return float(cell.replace(",", "."))
    return math.nan


@dataclass(frozen=True)
class Grid:
    lines: list[str]
    delimiter: str | None
    place: Callable[[int], str]  # where a line came from

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {cause}")

    def numbers(self, columns: Mapping[str, int], optional: Collection[str] = ()) -> Floats:
        """(lines, columns), all finite. An optional column is NaN where it holds no number."""
        places = list(columns.values())
        try:
            values = np.loadtxt(self.lines, delimiter=self.delimiter, usecols=places, ndmin=2)
        except ValueError:  # decimal commas, empty cells, or a mistake that is to be found
            rows = (cells_of(line, self.delimiter) + [""] * max(places) for line in self.lines)
            values = np.array([[number_in(cells[at]) for at in places] for cells in rows])
        values[~(np.abs(values) < _LARGEST)] = np.nan
        for name, column in zip(columns, values.T, strict=True):
            if name not in optional and np.isnan(column).any():
                row = int(np.isnan(column).argmax())
                found = self.lines[row].strip()[:80]
                raise self.error(row, f"{found!r} has no plain number for the {name}")
        return values

    def whole(self, values: Floats, name: str, least: int) -> Integers:
        if (wrong := (values % 1 != 0) | (values < least)).any():
            row = int(wrong.argmax())
            raise self.error(row, f"the {name} is {values[row]:g}, which cannot be its number")
        return values.astype(np.int64)

    def words(self, column: int) -> list[str]:
        rows = (line.split(self.delimiter, column + 1)[column : column + 1] for line in self.lines)
        return ["".join(cell).strip()[:40] for cell in rows]
