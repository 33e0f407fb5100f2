"""Reading CSV files as people and spreadsheets save them."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path
from typing import TypeVar

from vehreid.data.readers.text import line_error, plain_words, read_text
from vehreid.errors import InputError

log = logging.getLogger(__name__)

T = TypeVar("T")

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50


@dataclass(frozen=True)
class Table:
    """The cells of a CSV file by column. A column that the file lacks is empty in every row."""

    file: Path
    lines: list[int]
    columns: Mapping[str, list[str]]

    def __getitem__(self, column: str) -> list[str]:
        return self.columns.get(column, [""] * len(self.lines))

    def error(self, row: int, cause: str) -> InputError:
        return line_error(self.file, self.lines[row], cause)

    def filled(self, column: str) -> list[str]:
        """A column in which no cell may be empty."""
        if "" in (cells := self[column]):
            raise self.error(cells.index(""), f"{column} is empty")
        return cells

    def choices(self, column: str, meanings: Mapping[str, T], expected: Collection[str]) -> list[T]:
        """A column of words, each replaced with its meaning."""
        by_key = {_word_key(word): meaning for word, meaning in meanings.items()}
        cells = self[column]
        keys = {cell: _word_key(cell) for cell in dict.fromkeys(cells)}
        for cell, key in keys.items():
            if key not in by_key:
                cause = f"{column} is {cell!r}, but must be one of {', '.join(expected)}"
                raise self.error(cells.index(cell), cause)
        return [by_key[keys[cell]] for cell in cells]


def read_table(file: Path, required: Collection[str], optional: Collection[str] = ()) -> Table:
    """Read the named columns of a CSV file, whatever its delimiter and whatever precedes them."""
    text = read_text(file)
    delimiter, header_line, header = _find_header(file, text, required)
    positions = {}
    for name in (*required, *optional):
        if header.count(_word_key(name)) > 1:
            raise line_error(file, header_line, f"there is more than one {name} column")
        if _word_key(name) in header:
            positions[name] = header.index(_word_key(name))
        elif similar := [cell for cell in header if _resembles(cell, name)]:
            log.warning("%s: column %r is ignored; to use it, name it %s", file, similar[0], name)

    lines = []
    columns: dict[str, list[str]] = {name: [] for name in positions}
    for line, cells in _rows(file, text, delimiter, strict=True):
        if line <= header_line or not any(cells):
            continue
        if any(cells[len(header) :]):
            cause = f"{len(cells)} cells under {len(header)} headers"
            raise line_error(file, line, f"{cause}; quote any cell that holds {delimiter!r}")
        lines.append(line)
        for name, position in positions.items():
            columns[name].append(cells[position] if position < len(cells) else "")
    if not lines:
        raise line_error(file, header_line, "there are no rows below this header")
    return Table(file, lines, columns)


def _find_header(file: Path, text: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first row that names every required column."""
    for delimiter in _DELIMITERS:
        for line, cells in islice(_rows(file, text, delimiter, strict=False), _MAX_TITLE_ROWS):
            header = [_word_key(cell) for cell in cells]
            if all(_word_key(name) in header for name in required):
                return delimiter, line, header
    start = text.strip().partition("\n")[0][:80]
    raise InputError(
        f"{file}: no header row has the columns {' and '.join(required)}; "
        + (f"the file starts with {start!r}" if start else "the file is empty")
    )


def _rows(file: Path, text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise line_error(file, line, f"broken quoting ({error})") from None


def _resembles(header: str, name: str) -> bool:
    """Such as cam or camera_id for camera, and colour for color."""
    shortened = len(header) >= 3 and name.startswith(header)
    return shortened or name in header or SequenceMatcher(a=header, b=name).ratio() >= 0.8


def _word_key(text: str) -> str:
    """What is left of a header or a label word without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", plain_words(text))
