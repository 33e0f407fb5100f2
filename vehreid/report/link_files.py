"""Writing what linking found: the table of images, its links, its routes and its page."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import NamedTuple, Self

from xxhash import xxh32_hexdigest

from vehreid import files
from vehreid.errors import InputError
from vehreid.gallery.linking.linked import Linked, LinkedImage
from vehreid.gallery.linking.traffic import Route
from vehreid.inference.model import PathLike
from vehreid.report.formats import spreadsheet_cell
from vehreid.report.link_page import is_link_page, write_link_page

SOURCE = "model-labelled"
SIGHTING = "path", "camera", "track", "time"
IMAGE_COLUMNS = (*SIGHTING, "vehicle_id", "confidence", "source")
LINK_COLUMNS = (
    *("confidence", "vehicle_id"),
    *(f"{end}_{column}" for end in ("from", "to") for column in SIGHTING),
    "travel_time",
)
ROUTE_COLUMNS = tuple(field.name for field in fields(Route))

# An id holds the checksum of its table. So the ids of two tables never collide, and a table that
# somebody has corrected is known for theirs.
_UNSIGNED = "model-00000000-"
_PREFIX = re.compile(rb",(model-[0-9a-f]{8}-)\d+,")


class LinkFiles(NamedTuple):
    table: Path
    links: Path
    routes: Path
    page: Path

    @classmethod
    def reserve(cls, table: PathLike) -> Self:
        """The files' names, once it is sure that writing them would destroy nobody's work."""
        table = Path(table).expanduser()
        if table.suffix.lower() != ".csv":
            raise InputError(f"The output is a table, so {table} must end in .csv.")
        paths = cls(table, *map(table.with_suffix, (".links.csv", ".routes.csv", ".html")))
        checks = (
            _is_unchanged_table,
            lambda content: content.startswith(_csv(LINK_COLUMNS, [])),
            lambda content: content.startswith(_csv(ROUTE_COLUMNS, [])),
            is_link_page,
        )
        for path, is_ours in zip(paths, checks, strict=True):
            files.require_writable(path)
            if path.exists() and (content := path.read_bytes()) and not is_ours(content):
                raise InputError(
                    f"{path} was not written by linking, or has been edited since, and would be "
                    "lost. Choose another output, or move that file away."
                )
        return paths


def write_linked(linked: Linked, table: PathLike) -> LinkFiles:
    """Write `table`, and beside it NAME.links.csv, NAME.routes.csv and NAME.html."""
    paths = LinkFiles.reserve(table)
    prefix = _prefix_for(_image_table(linked, _UNSIGNED))
    links = (
        [round(sure, 3), f"{prefix}{first.vehicle}", *_sighting(first), *_sighting(second), taken]
        for first, second, sure, taken in linked.links
    )
    routes = (map(spreadsheet_cell, astuple(route)) for route in linked.routes)
    files.write(paths.table, _image_table(linked, prefix))
    files.write(paths.links, _csv(LINK_COLUMNS, links))
    files.write(paths.routes, _csv(ROUTE_COLUMNS, routes))
    write_link_page(paths.page, linked, prefix)
    return paths


def _image_table(linked: Linked, prefix: str) -> bytes:
    rows = (
        [*_sighting(image), f"{prefix}{image.vehicle}", round(image.confidence, 3), SOURCE]
        for image in linked.images
    )
    return _csv(IMAGE_COLUMNS, rows)


def _sighting(image: LinkedImage) -> list[object]:
    # A file's path is no formula, and must stay exact if it is to be found again.
    path = image.path if image.path.startswith("/") else spreadsheet_cell(image.path)
    return [path, spreadsheet_cell(image.camera), spreadsheet_cell(image.track), image.time]


def _csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode(errors="surrogateescape")


def _prefix_for(unsigned_table: bytes) -> str:
    return f"model-{xxh32_hexdigest(unsigned_table)}-"


def _is_unchanged_table(content: bytes) -> bool:
    if not (found := _PREFIX.search(content)):
        return False
    return _prefix_for(content.replace(found[1], _UNSIGNED.encode())).encode() == found[1]
