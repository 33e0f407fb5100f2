"""MOT text: one file, with a line for each box."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from vehreid.data.crops.grid import Grid, cells_of, delimiter_of, number_in, read_lines
from vehreid.data.crops.tracks import UNTRACKED, Floats, Tracks
from vehreid.data.readers.text import line_error, word_key
from vehreid.errors import InputError

_LAYOUT = ("frame", "id", "left", "top", "width", "height")
_BOXES = (
    ("left", "top", "width", "height"),
    ("left", "top", "right", "bottom"),
    ("cx", "cy", "width", "height"),
)
_OPTIONAL = ("confidence", "visibility")
_BOX = "(bb|bbox|box)?"
_NUMBER = "(id|no|nr|num|number|idx|index)?"
# Patterns of `word_key`s, the surest first. MOT's own header ends with an x and a y in metres.
_TITLES = {
    "frame": (f"frame{_NUMBER}", "fn|fid"),
    "id": (f"(track|tracker|tracking|target){_NUMBER}", f"id|tid|(object|obj|vehicle){_NUMBER}"),
    "left": (f"{_BOX}(left|x1|xmin|xtl|tlx)", f"{_BOX}x"),
    "top": (f"{_BOX}(top|y1|ymin|ytl|tly)", f"{_BOX}y"),
    "right": (f"{_BOX}(right|x2|xmax|xbr|brx)",),
    "bottom": (f"{_BOX}(bottom|y2|ymax|ybr|bry)",),
    "cx": (f"{_BOX}(cx|xc|xcent(er|re)|cent(er|re)x)",),
    "cy": (f"{_BOX}(cy|yc|ycent(er|re)|cent(er|re)y)",),
    "width": (f"{_BOX}(width|w)",),
    "height": (f"{_BOX}(height|h)",),
    "confidence": ("conf|confidence|score|notignored",),
    "class": ("(class|cls|category)(id)?", "classname|label"),
    "visibility": ("vis|visibility",),
}
_MAX_TITLE_ROWS = 50


def read_mot(file: Path) -> Tracks:
    grid, header = _read_grid(file)
    width = len(cells_of(grid.lines[0], grid.delimiter))
    titled = _titled_columns(file, header)
    columns = titled or _usual_columns(width)
    box = next(names for names in _BOXES if set(names) <= set(columns))
    names = ["frame", "id", *box, *(n for n in _OPTIONAL if n in columns)]
    values = grid.numbers({name: columns[name] for name in names}, _OPTIONAL)
    column = dict(zip(names, np.nan_to_num(values.T, nan=1), strict=True))
    if not titled:
        _refuse_corners_as_sizes(file, values[:, 2:6])
    confidence = column.get("confidence", np.ones(len(values)))
    is_truth = np.isin(confidence, (0, 1)).all()  # where that column says whether a box counts
    visibility = column.get("visibility") if is_truth or titled else None
    return Tracks(
        frame=grid.whole(column["frame"], "frame", least=0),
        track=grid.whole(column["id"], "track", least=UNTRACKED),
        corners=_corners(box, values[:, 2:4], values[:, 4:6]),
        confidence=_shares(confidence / max(confidence.max(), 1), len(values)),
        visibility=_shares(visibility, len(values)),
        kind=np.array(_classes(grid, columns.get("class"), named=bool(titled))),
    )


def _read_grid(file: Path) -> tuple[Grid, list[str]]:
    """The lines of boxes, and the header above them if there is one."""
    lines = read_lines(file)
    header: list[str] = []
    for first, line in islice(lines.items(), _MAX_TITLE_ROWS):  # noqa: B007
        delimiter = delimiter_of(line.lstrip("# "))
        cells = cells_of(line.lstrip("# "), delimiter)
        if np.isfinite(list(map(number_in, cells))).sum() < min(5, len(cells)):
            header = cells if len(cells) >= len(_LAYOUT) else header
        elif not line.startswith("#"):
            break
    else:
        start = next(iter(lines.values()), "")[:80]
        raise InputError(
            f"{file} holds no boxes. Expected lines of '{', '.join(_LAYOUT)}', "
            + (f"but it starts with {start!r}" if start else "but it is empty")
        )
    if len(cells) in (5, 6, 7) and all(0 < number_in(cell) < 1 for cell in cells[1:3]):
        cause = "this looks like one frame from Ultralytics. Give the whole labels folder"
        raise line_error(file, first, cause)
    titles = {line for number, line in lines.items() if number < first}  # joined files repeat them
    numbers = [number for number, line in lines.items() if line not in titles and line[0] != "#"]
    rows = [lines[number] for number in numbers]
    grid = Grid(rows, delimiter, lambda row: f"{file}, line {numbers[row]}")
    _refuse_ragged_lines(grid)
    return grid, header


def _refuse_ragged_lines(grid: Grid) -> None:
    """A line that was cut, or two that ran together."""
    widths = [len(line.split(grid.delimiter)) for line in grid.lines]
    [(usual, count)] = Counter(widths).most_common(1)
    if count < len(widths):
        row = next(row for row, width in enumerate(widths) if width != usual)
        raise grid.error(row, f"it has {widths[row]} value(s), where other lines have {usual}")


def _usual_columns(width: int) -> dict[str, int]:
    """With nine columns the last is the visibility. With ten, it is a coordinate in metres."""
    names = (*_LAYOUT, "confidence", "class", "visibility")
    return {name: at for at, name in enumerate(names[: 8 if width > 9 else max(width, 6)])}


def _titled_columns(file: Path, header: list[str]) -> dict[str, int]:
    """Empty where the header says nothing against the usual order."""
    keys, columns = list(map(word_key, header)), {}
    for name, patterns in _TITLES.items():
        found = (at for p in patterns for at, key in enumerate(keys) if re.fullmatch(p, key))
        if (at := next(found, None)) is not None:
            columns[name] = at
    if any({"frame", "id", *box} <= set(columns) for box in _BOXES):
        return columns
    if any(_LAYOUT[at] != name for name, at in columns.items() if at < len(_LAYOUT)):
        raise InputError(
            f"{file}: the header {', '.join(header)[:200]!r} does not say which column is which. "
            f"Name them {', '.join(_LAYOUT)}"
        )
    return {}


def _refuse_corners_as_sizes(file: Path, boxes: Floats) -> None:
    """A far corner moves along with the near one, and a size does not."""
    near, far = boxes[:, :2], boxes[:, 2:]
    if (far > near).all() and (far - near).var(axis=0).sum() < far.var(axis=0).sum():
        raise InputError(
            f"{file}: its boxes look like two corners, where MOT text has a corner and a size. "
            "Say which they are with a first line: frame,id,x1,y1,x2,y2 or frame,id,x,y,w,h"
        )


def _corners(box: tuple[str, ...], first: Floats, second: Floats) -> Floats:
    near = first - second / 2 if "cx" in box else first
    return np.hstack([near, second if "right" in box else near + second])


def _shares(values: Floats | None, count: int) -> Floats:
    """Trackers fill a column that they do not use with -1 or 0."""
    if values is None or values.min() < 0 or not 0 < values.max() <= 1:
        return np.ones(count)
    return values


def _classes(grid: Grid, column: int | None, named: bool) -> list[str]:
    words = [""] * len(grid.lines) if column is None else grid.words(column)
    numbers = {word: number_in(word) for word in set(words)}
    if all(number % 1 == 0 for number in numbers.values()):
        return [f"{numbers[word]:.0f}" if numbers[word] >= 0 else "" for word in words]
    return words if named or np.isnan(list(numbers.values())).all() else [""] * len(words)
