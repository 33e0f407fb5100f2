"""Pictures of what a model does with photos."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from vehreid.data.images import decode
from vehreid.report.queries import Ranking

TILE, FRAME, GAP = 96, 4, 4  # pixels
RIGHT, WRONG, PLAIN = "#1a9850", "#d73027", "white"


def matches_picture(rankings: Iterable[Ranking]) -> Image.Image:
    """A row for each query, with its nearest images framed in green or red."""
    rows = []
    for ranking in rankings:
        top = [_framed(thumbnail(m.photo.path), RIGHT if m.correct else WRONG) for m in ranking.top]
        rows.append([_framed(thumbnail(ranking.query.path)), *top])
    return _grid(rows)


def attention_picture(paths: Iterable[str], maps: NDArray[np.float32]) -> Image.Image:
    """A row for each photo: the photo, then each of its maps laid over it."""
    rows = []
    for path, own_maps in zip(paths, maps, strict=True):
        photo = thumbnail(path)
        rows.append([_framed(tile) for tile in (photo, *(heated(photo, m) for m in own_maps))])
    return _grid(rows)


def thumbnail(path: str, side: int = TILE) -> Image.Image:
    return Image.fromarray(decode(path, (side, side)))


def heated(photo: Image.Image, weights: NDArray[np.float32]) -> Image.Image:
    """The photo in grey, glowing through red to yellow at the map's peak."""
    cells = Image.fromarray((255 * weights / weights.max()).astype(np.uint8))
    heat = cells.resize(photo.size, Image.Resampling.BICUBIC)
    glow = ImageOps.colorize(heat, black="#a0005a", mid="#ff5a00", white="#fff23c")
    grey = ImageOps.colorize(ImageOps.grayscale(photo), black="#181c22", white="#c8ccd2")
    return Image.composite(glow, grey, heat.point(lambda level: min(2 * level, 170)))


def _framed(tile: Image.Image, colour: str = PLAIN) -> Image.Image:
    return ImageOps.expand(tile, FRAME, colour)


def _grid(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    pitch = TILE + 2 * FRAME + GAP
    sheet = Image.new("RGB", (max(map(len, rows)) * pitch - GAP, len(rows) * pitch - GAP), PLAIN)
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            sheet.paste(tile, (x * pitch, y * pitch))
    return sheet
