"""The images that a table's rows name."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from vehreid.data.boxes import split_box, with_box
from vehreid.data.readers.box_columns import read_boxes
from vehreid.data.readers.table import Table

_SAMPLE = 16


def read_paths(table: Table, folder: Path, *other_folders: Path) -> list[str]:
    """Each row's absolute path, with its box if it has one.

    Relative paths start from `folder`, unless only another of the folders holds such files.
    """
    cells = table.filled("path")
    for row, cell in enumerate(cells):
        if os.name != "nt" and cell[1:2] == ":" and PureWindowsPath(cell).is_absolute():
            raise table.error(row, f"{cell} is on a Windows drive; make it relative to this file")
        if "\0" in cell:
            raise table.error(row, f"path {cell!r} holds a null character")
    rows = range(0, len(cells), len(cells) // _SAMPLE + 1)

    def holds_some(start: Path) -> bool:
        return any(_exists(_absolute(str(start), cells[row])) for row in rows)

    start = str(next(filter(holds_some, (folder, *other_folders)), folder).resolve())
    files = [_absolute(start, cell) for cell in cells]
    if boxes := read_boxes(table, files):
        return [with_box(f, box) if box else f for f, box in zip(files, boxes, strict=True)]
    return files


def _absolute(folder: str, cell: str) -> str:
    cell = cell.replace("\\", "/")
    # Several times faster than joining, which is needed only where the cell may be absolute.
    joined = os.path.join(folder, cell) if cell[0] == "/" or ":" in cell else f"{folder}/{cell}"  # noqa: PTH118
    path = os.path.normpath(joined)
    if cell.isascii():
        return path
    # An accented letter is one character or two, and macOS and Windows choose differently.
    spellings = [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
    return next(filter(_exists, spellings), path)


def _exists(image: str) -> bool:
    return os.path.exists(split_box(image)[0])  # noqa: PTH110
