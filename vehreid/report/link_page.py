"""The page of linked photos. Its size is bounded, whatever the gallery's."""

from pathlib import Path

from PIL import Image, ImageOps

from vehreid.data.images import upright
from vehreid.errors import InputError
from vehreid.gallery.entries import Time
from vehreid.gallery.linking.linked import Linked
from vehreid.report.rendering import write_page

LEAST_SURE, SAMPLED = 180, 60  # links
ROWS = 40  # of a table
SIDE = 160  # of a photo, in pixels


def write_link_page(path: Path, linked: Linked, id_prefix: str) -> None:
    rest = linked.links[LEAST_SURE:]
    write_page(
        path,
        "links.html",
        {"photo": _photo, "moment": _moment},
        summary=linked.summary(),
        least_sure=linked.links[:LEAST_SURE],
        sampled=rest[:: -(-len(rest) // SAMPLED) or 1],
        rows=ROWS,
        id_prefix=id_prefix,
    )


def is_link_page(content: bytes) -> bool:
    return b"<title>Who passed where \xc2\xb7 vehreid report</title>" in content


def _photo(path: str) -> Image.Image | None:
    """An image that was added from memory has no file, and a file may be gone."""
    try:
        picture = upright(path) if Path(path).is_absolute() else None
    except InputError:
        return None
    return picture and ImageOps.contain(picture, (min(SIDE, max(picture.size)),) * 2)


def _moment(time: Time | None) -> str:
    if isinstance(time, float | int):
        return f"{time:,.2f}".rstrip("0").rstrip(".")
    return "" if time is None else str(time.replace(microsecond=0))
