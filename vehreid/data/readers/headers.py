"""Which column is which, by the names that people and other tools give them."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher

from vehreid.data.readers.table import Table
from vehreid.data.readers.text import MAX_LABEL, MAX_PATH, too_long, word_key
from vehreid.errors import InputError

log = logging.getLogger(__name__)

REQUIRED = ("path", "vehicle_id")
REQUIRED_WITHOUT_IDS = ("path", "camera")
OPTIONAL = ("camera", "track", "split", "viewpoint", "color", "type", "model", "time")

_ID = "(id|no|nr|num|number|idx|index|code|uuid)"
_CAMERA = "(source|src)?(cam|[ck][aá]m[eé]?ra|cctv|sensor)"
# Patterns of `word_key`s, the surest first. Our own name for a column comes before them all.
_OTHER_NAMES = {
    "path": (
        "(crop|image|img)(file)?path",
        "(file|full|rel|relative)path",
        "(crop|image|img)?file(name)?|(crop|image|img|f)name",
        "image|img|crop|photo",
    ),
    "vehicle_id": (
        f"(vehicle|veh|car|identity|global){_ID}|vehicle|identity|vid|pid|reid|personid",
        "id|label",
        f"(object|obj|class|label){_ID}|(licen[cs]e|number)?plate{_ID}?",
    ),
    "camera": (f"{_CAMERA}{_ID}?|cid", f"{_CAMERA}(name|label)"),
    "track": (f"(track|tracklet|tracker|tracking){_ID}|tracklet|trackname|tid", "(clip|video)id"),
    "color": ("(vehicle|car)?colou?r(name)?", "colou?rid"),
    "type": ("(vehicle|car|body)type", "typeid"),
    "model": ("(vehicle|car)model", "modelid"),
    "time": ("timestamp|datetime|capturetime|capturedat",),
}
_NOT_A_NAME = re.compile("make|model|angle|height|distance|length|count|conf|score|ratio")


def positions_of(column: str, keys: Sequence[str]) -> list[int]:
    """Where the headers that best name a column are. More than one is ambiguous."""
    for pattern in (word_key(column), *_OTHER_NAMES.get(column, ())):
        if positions := [at for at, key in enumerate(keys) if re.fullmatch(pattern, key)]:
            return positions
    return []


def headed_table(
    source: str,
    header: Sequence[str],
    cells: Sequence[list[str]],
    place: Callable[[int], str],
    wanted: Collection[str],
) -> Table:
    """The `wanted` columns under our names for them, and the others under their `word_key`s."""
    keys = [word_key(title) for title in header]
    filled = [key if any(column) else "" for key, column in zip(keys, cells, strict=True)]
    used: dict[int, str] = {}
    for column in wanted:
        positions = positions_of(column, keys)
        if column in OPTIONAL:  # an empty column hides no other of the same meaning
            positions = positions_of(column, filled) or positions
        if len(positions) > 1 and cells[positions[0]] != cells[positions[1]]:
            titles = " and ".join(repr(header[at]) for at in positions)
            cause = f"there is more than one {column} column ({titles})"
            raise InputError(f"{source}: {cause}. Name only the right one {column}")
        used |= dict.fromkeys(positions[:1], column)
    columns = {key: cells[at] for at, key in enumerate(keys) if at not in used}
    table = Table(columns | {column: cells[at] for at, column in used.items()}, place)
    for column in used.values():
        _refuse_long_cells(table, column)
    unused = [title for at, title in enumerate(header) if at not in used]
    _point_out_near_misses(source, unused, [c for c in wanted if c not in used.values()])
    return table


def _refuse_long_cells(table: Table, column: str) -> None:
    limit = MAX_PATH if column == "path" else MAX_LABEL
    if len(longest := max(table[column], key=len)) > limit:
        raise table.error(table[column].index(longest), too_long(column, longest, limit))


def _point_out_near_misses(source: str, titles: list[str], absent: list[str]) -> None:
    """Without its camera, a query would match the video frames beside it, so that is an error."""
    for column in absent:
        if title := next((title for title in titles if _resembles(word_key(title), column)), None):
            if column == "camera" or (column == "track" and "camera" in absent):
                raise InputError(
                    f"{source}: column {title[:80]!r} may be the {column}. If it is, name it "
                    f"{column}. If it is not, add an empty column named {column}"
                )
            if column != "split":  # which is known by its cells, whatever its name
                log.warning(
                    "%s: column %r is ignored; to use it, name it %s", source, title, column
                )


def _resembles(key: str, column: str) -> bool:
    """Such as cam_location or camrea for camera, but not camera_angle."""
    if len(key) > 40 or _NOT_A_NAME.search(key):
        return False
    shortened = len(key) >= 3 and column.startswith(key)
    located = column == "camera" and re.match("cam(loc|pos|site|serial)", key) is not None
    mistyped = SequenceMatcher(a=key, b=column).ratio() > 0.8 or sorted(key) == sorted(column)
    return shortened or located or mistyped or column in key
