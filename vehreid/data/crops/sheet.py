"""labels.csv, changed without losing what the user has put into it."""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from vehreid import files
from vehreid.data.readers.csv_files import find_header, read_table
from vehreid.data.readers.headers import positions_of
from vehreid.data.readers.table import Table
from vehreid.data.readers.text import read_text, word_key

COLUMNS = ("path", "camera", "track", "time")

Row = list[str]


class Sheet:
    """The cells as they stand in the file, with its delimiter and any rows above its header."""

    def __init__(self, file: Path) -> None:
        self.file = file
        saved = read_text(file) if file.exists() else ""
        # Without its mark, Excel would misread a file that it saved in any other encoding.
        is_plain = not saved or saved.encode() == file.read_bytes().replace(b"\r\n", b"\n")
        self._encoding = "utf-8" if is_plain else "utf-8-sig"
        text = saved if saved.strip() else ",".join(COLUMNS)
        self._delimiter, header_line, _ = find_header(file, text, ["path"])
        *self._titles, rest = text.split("\n", header_line - 1)
        reader = csv.reader(io.StringIO(rest), delimiter=self._delimiter, skipinitialspace=True)
        self._header = next(reader)
        if "\n" in rest.strip(f"{self._delimiter} \n"):
            read_table(file, ["path"])  # names broken quoting, which rewriting would make worse
        self._positions = {column: self._position(column) for column in COLUMNS}
        self.rows = [row + [""] * (len(self._header) - len(row)) for row in reader if row]

    def get(self, row: Row, column: str) -> str:
        return row[self._positions[column]].strip()

    def title_of(self, column: str) -> str:
        return self.get(self._header, column)

    def set(self, row: Row, cells: Mapping[str, str]) -> None:
        for column, cell in cells.items():
            row[self._positions[column]] = cell

    def add(self, cells: Mapping[str, str]) -> None:
        self.rows.append([""] * len(self._header))
        self.set(self.rows[-1], cells)

    def table(self, rows: list[Row]) -> Table:
        columns = {column: [self.get(row, column) for row in rows] for column in COLUMNS}
        return Table(columns, lambda row: f"{self.file}, the row of {columns['path'][row]}")

    def save(self) -> None:
        text = io.StringIO()
        text.writelines(f"{title}\n" for title in self._titles)
        writer = csv.writer(text, delimiter=self._delimiter, lineterminator="\n")
        writer.writerows([self._header, *self.rows])
        files.write(self.file.resolve(), text.getvalue().encode(self._encoding))

    def _position(self, column: str) -> int:
        if not (found := positions_of(column, list(map(word_key, self._header)))):
            self._header.append(column)
        return found[0] if found else len(self._header) - 1


@contextmanager
def editing(file: Path) -> Iterator[Sheet]:
    """Other commands wait, and a reader sees the file before all the changes or after them."""
    with FileLock(file.parent / ".locks" / file.name):
        for partial in file.parent.glob(f".{file.name}.*.partial"):  # of a command that was killed
            partial.unlink()
        sheet = Sheet(file)
        yield sheet
        sheet.save()
