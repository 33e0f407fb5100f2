"""Reading CSV files as people and spreadsheets save them."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from vehreid.data.images import is_image_name
from vehreid.data.readers.headers import headed_table, positions_of
from vehreid.data.readers.table import Table
from vehreid.data.readers.text import line_error, read_text, word_key
from vehreid.errors import InputError

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50
_QUOTING = 'A cell that starts with " must end with one; type a lone " as """"'


class NoHeaderError(InputError):
    """The file is not a table of the kind that was asked for."""


def read_table(file: Path, required: Collection[str], optional: Collection[str] = ()) -> Table:
    """Read a CSV file with a `path` column, whatever its delimiter and whatever precedes it."""
    text = read_text(file)
    delimiter, header_line, header = find_header(file, text, required)
    width = len(header)
    lines, rows = [], []
    for line, cells in _rows(file, text, delimiter, strict=True):
        if line <= header_line or not any(cells) or cells == header:  # joined files repeat it
            continue
        if len(cells) != width:
            if any(cells[width:]):
                cause = f"{len(cells)} cells under {width} headers"
                raise line_error(file, line, f"{cause}; quote any cell that holds {delimiter!r}")
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        rows.append(cells)
    if not rows:
        raise line_error(file, header_line, "there are no rows below this header")
    if '"' in text:
        path_position = positions_of("path", list(map(word_key, header)))[0]
        _refuse_swallowed_rows(file, text, lines, delimiter, path_position)
    return headed_table(
        f"{file}, line {header_line}",
        header,
        [[cells[position] for cells in rows] for position in range(width)],
        lambda row: f"{file}, line {lines[row]}",
        wanted=(*required, *optional),
    )


def find_header(file: Path, text: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first row that names every required column."""
    for delimiter in _DELIMITERS:
        for line, cells in islice(_rows(file, text, delimiter, strict=False), _MAX_TITLE_ROWS):
            keys = [word_key(cell) for cell in cells]
            if all(positions_of(column, keys) for column in required):
                return delimiter, line, cells
    start = text.strip().partition("\n")[0][:80]
    raise NoHeaderError(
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
            yield line, list(map(str.strip, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "broken quoting"
        if "limit" in str(error):  # or a quote that is never closed
            cause = f"a cell is longer than the limit of {csv.field_size_limit():,} characters"
        raise line_error(file, line, f"{cause}. {_QUOTING}") from None


def _refuse_swallowed_rows(
    file: Path, text: str, first_lines: list[int], delimiter: str, path_position: int
) -> None:
    """Two ditto or inch marks make one cell of all that lies between them, which is valid CSV."""
    lines = text.split("\n")
    for first, following in zip(first_lines, [*first_lines[1:], len(lines) + 1], strict=True):
        if following > first + 1:
            rows = (line.split(delimiter) for line in lines[first - 1 : following - 1])
            paths = [cells[path_position] for cells in rows if len(cells) > path_position]
            if sum(is_image_name(Path(path.strip(' "')).name) for path in paths) > 1:
                cause = f'a " on this line swallows the rows up to line {following - 1}'
                raise line_error(file, first, f"{cause}. {_QUOTING}")
