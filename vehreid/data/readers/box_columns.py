"""Columns that say which part of its picture each row is."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from vehreid.data.boxes import Box
from vehreid.data.images import upright
from vehreid.data.readers.table import Table
from vehreid.data.readers.text import BLANKS
from vehreid.errors import InputError

Corners = tuple[float, float, float, float]  # left, top, right, bottom
_WIDTH, _HEIGHT = "w|width", "h|height"
# The four columns' names, and the corners that their numbers stand for.
_FORMS: list[tuple[tuple[str, ...], Callable[[float, float, float, float], Corners]]] = [
    (
        (
            "x1|xmin|minx|left|xtl",
            "y1|ymin|miny|top|ytl",
            "x2|xmax|maxx|right|xbr",
            "y2|ymax|maxy|bottom|ybr",
        ),
        lambda *corners: corners,
    ),
    (("x0", "y0", "x1", "y1"), lambda *corners: corners),
    (
        ("x|x0|x1|xmin|left", "y|y0|y1|ymin|top", _WIDTH, _HEIGHT),
        lambda x, y, w, h: (x, y, x + w, y + h),
    ),
    (
        ("cx|xc|xcent(er|re)|cent(er|re)x", "cy|yc|ycent(er|re)|cent(er|re)y", _WIDTH, _HEIGHT),
        lambda x, y, w, h: (x - w / 2, y - h / 2, x + w / 2, y + h / 2),
    ),
]
_BOX = "(b?box|bb|boundingbox|roi)"
_LONE_CORNER = re.compile(f"{_BOX}?[xy](2|max)")
_IN_ONE_CELL = re.compile(f"{_BOX}(es)?|{_BOX}?(xywh|xyxy)")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,200 may be either
_ADVICE = "Give boxes in pixels, in the columns left, top, width and height"
_SAMPLE = 8


def read_boxes(table: Table, files: list[str]) -> list[Box | None]:
    """Each row's box, if it has one. Empty if the table has none, or its files are cut already."""
    for patterns, to_corners in _FORMS:
        if all(columns := [_column(table, pattern) for pattern in patterns]) and "x3" not in table:
            rows = (_numbers(table, row, columns) for row in range(len(table)))
            corners = [to_corners(*numbers) if numbers else None for numbers in rows]
            return [] if _are_cut_already(table, files, corners) else list(_boxes(table, corners))
    for column, cells in table.columns.items():
        listed = _IN_ONE_CELL.fullmatch(column) and len(re.findall(r"\d+", max(cells, key=len))) > 3
        if listed or (_LONE_CORNER.fullmatch(column) and any(cells)):
            cause = f"it is unclear what box the column {column} means"
            raise table.error(0, f"{cause}. {_ADVICE}, or remove it")
    return []


def _column(table: Table, pattern: str) -> str:
    """Beside box_width, a plain width is the picture's."""
    fitting = (name for name in table.columns if re.fullmatch(f"{_BOX}?({pattern})", name))
    return max(fitting, key=lambda name: bool(re.match(_BOX, name)), default="")


def _numbers(table: Table, row: int, columns: list[str]) -> list[float] | None:
    cells = [table[column][row] for column in columns]
    if all(cell.casefold() in BLANKS for cell in cells):
        return None
    with suppress(ValueError):
        numbers = [float(_DECIMAL_COMMA.sub(".", cell)) for cell in cells]
        if all(abs(number) < 1e8 for number in numbers):
            return numbers
    raise table.error(row, f"the box {[cell[:20] for cell in cells]} is not four numbers")


def _boxes(table: Table, boxes: list[Corners | None]) -> Iterator[Box | None]:
    for row, corners in enumerate(boxes):
        if corners is None:
            yield None
            continue
        if 0 < max(corners) < 2:
            raise table.error(row, f"the box is given as shares of the picture. {_ADVICE}")
        left, top, right, bottom = (max(math.floor(edge + 0.5), 0) for edge in corners)
        if right <= left or bottom <= top:
            raise table.error(row, f"the box has no width or no height in the picture. {_ADVICE}")
        yield Box(left, top, right - left, bottom - top)


def _are_cut_already(table: Table, files: list[str], boxes: list[Corners | None]) -> bool:
    """A table of crops often says where in a frame each came from. A few files' sizes show it."""
    boxed = [(row, corners) for row, corners in enumerate(boxes) if corners]
    same_size, outside = [], []
    for row, (left, top, right, bottom) in boxed[:: len(boxed) // _SAMPLE + 1]:
        with suppress(InputError):  # the checks name all files that cannot be read
            width, height = upright(files[row]).size
            same_size.append(max(abs(right - left - width), abs(bottom - top - height)) <= 2)
            if left + right > 2 * width or top + bottom > 2 * height:
                outside.append(row)
    if 2 * sum(same_size) > len(same_size):
        return True
    if 2 * len(outside) > len(same_size):
        cause = "this box, like most, lies largely outside its picture"
        raise table.error(outside[0], f"{cause}. If the files are crops, remove the box columns")
    return False
