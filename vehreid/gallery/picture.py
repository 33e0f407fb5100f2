"""A picture of a search: each query, and beside it its matches with their distances."""

import logging
from collections.abc import Sequence
from pathlib import Path

from PIL import ExifTags, Image, ImageDraw, ImageFont

from vehreid.console import printable
from vehreid.data.images import decode
from vehreid.errors import InputError
from vehreid.files import replacing
from vehreid.gallery.gallery import Result
from vehreid.gallery.search import Match

log = logging.getLogger(__name__)

TILE, CAPTION, GAP = 112, 20, 6  # pixels
MAX_QUERIES, MAX_MATCHES = 100, 20
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_SOFTWARE_TAG, _SOFTWARE = ExifTags.Base.Software, "vehreid"


def require_picture_path(path: Path) -> None:
    """Only an earlier picture is replaced, or `--picture *.jpg` would destroy the first photo."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: a picture's name must end in {', '.join(FORMATS)}")
    if path.exists() and path.stat().st_size:
        with Image.open(path) as earlier:
            if earlier.getexif().get(_SOFTWARE_TAG) != _SOFTWARE:
                raise InputError(f"{path} exists, and is not a search's picture. Name a new file.")


def write_picture(path: Path, results: Sequence[Result]) -> None:
    widest = max(1, *(len(result.matches) for result in results))
    if len(results) > MAX_QUERIES or widest > MAX_MATCHES:
        log.warning("The picture stops at %d queries and %d matches", MAX_QUERIES, MAX_MATCHES)
    rows, columns = min(len(results), MAX_QUERIES), 1 + min(widest, MAX_MATCHES)
    sheet = Image.new("RGB", _corner(rows, columns), "white")
    for row, result in enumerate(results[:rows]):
        tiles = [
            _tile(
                result.query, f"{len(result.together)} queries" if result.together[1:] else "query"
            )
        ]
        tiles += map(_match_tile, result.matches[:MAX_MATCHES])
        if not result.matches and not result.error:
            tiles.append(_tile(None, "no match"))
        for column, tile in enumerate(tiles):
            sheet.paste(tile, _corner(row, column))
    exif = Image.Exif()
    exif[_SOFTWARE_TAG] = _SOFTWARE
    with replacing(path) as partial:
        sheet.save(partial, FORMATS[path.suffix.lower()], exif=exif)


def _corner(row: int, column: int) -> tuple[int, int]:
    after_query = 2 * GAP if column else 0
    return GAP + column * (TILE + GAP) + after_query, GAP + row * (TILE + CAPTION + GAP)


def _match_tile(match: Match) -> Image.Image:
    file = match.path if Path(match.path).is_absolute() else None  # or it came from memory
    camera = "" if match.camera is None else f"  {printable(match.camera):.8}"
    return _tile(file, f"{match.distance:.3f}{camera}")


def _tile(path: str | None, caption: str) -> Image.Image:
    tile = Image.new("RGB", (TILE, TILE + CAPTION), "#e6e6e6")
    draw, font = ImageDraw.Draw(tile), ImageFont.load_default(14)
    try:
        if path:
            tile.paste(Image.fromarray(decode(path, (TILE, TILE))))
    except InputError:  # a gallery outlives its images' files
        draw.text((TILE / 2, TILE / 2), "unreadable", "#666666", font, "mm")
    draw.text((TILE / 2, TILE + CAPTION / 2), caption, "black", font, "mm")
    return tile
