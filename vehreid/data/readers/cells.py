"""The columns that tables of images and tables of viewpoints share."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from vehreid.data.readers.table import Table
from vehreid.data.readers.text import BLANKS
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS


def read_paths(table: Table) -> list[str]:
    """The `path` column as absolute paths; relative ones start from the table's folder."""
    folder = table.file.parent.resolve()
    paths = []
    for row, cell in enumerate(table.filled("path")):
        if os.name != "nt" and cell[1:2] == ":" and PureWindowsPath(cell).is_absolute():
            raise table.error(row, f"{cell} is on a Windows drive; make it relative to this file")
        if "\0" in cell:
            raise table.error(row, f"path {cell!r} holds a null character")
        path = os.path.normpath(os.path.join(folder, cell.replace("\\", "/")))  # noqa: PTH118
        paths.append(path if cell.isascii() else _as_on_disk(path))
    return paths


def read_viewpoints(table: Table) -> list[int]:
    return table.choices("viewpoint", _viewpoint_words(), expected=VIEWPOINTS)


def _as_on_disk(path: str) -> str:
    """An accented letter is one character or two, and macOS and Windows choose differently."""
    spellings = [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
    return next((spelling for spelling in spellings if Path(spelling).exists()), path)


def _viewpoint_words() -> dict[str, int]:
    names = {"front": "front", "rear": "rear", "back": "rear"}
    for end, name in list(names.items()):
        for side in ("side", "left", "right", "left side", "right side"):
            names |= {side: "side", end + side: f"{name}_side", side + end: f"{name}_side"}
    return dict.fromkeys(BLANKS, UNKNOWN) | {
        word: VIEWPOINTS.index(name) for word, name in names.items()
    }
