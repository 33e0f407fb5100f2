"""The labels that a model doubts, as a list and as a picture."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from vehreid import files
from vehreid.checks.doubtful import Doubt
from vehreid.console import printable, show
from vehreid.report.pictures import thumbnail

TILE, FRAME, LINE, GAP = 128, 4, 18, 16  # pixels
COLUMNS = 3
DOUBTED, OWN, SUGGESTED = "#d95f02", "#666666", "#1f6fb4"
TITLES = {"training": "Training labels", "held_out": "Validation and test labels"}
LEGEND = (
    "A model's opinion. Orange: the doubted image. Grey: other images with its id. "
    "Blue: the most similar image with another id."
)


def print_doubts(sides: Mapping[str, Sequence[Doubt]]) -> None:
    if not any(sides.values()):
        show("The model has no opinion, since fewer than two vehicles have an id and an image.")
        return
    for side, doubts in sides.items():
        if doubts:
            folder = os.path.commonpath([Path(doubt.path).parent for doubt in doubts])
            lines = (f"{n:>3}. {_line(doubt, folder)}" for n, doubt in enumerate(doubts, start=1))
            title = f"{TITLES[side]} that the model doubts most, in {folder}:"
            show("", *map(printable, [title, *lines]))
    show(
        "\nThe figures are the image's similarity to each id. These lists are a model's opinion, "
        "and hold sound labels too. Look at the photos (--picture) before you change an id."
    )


def _line(doubt: Doubt, folder: str) -> str:
    own = "seen once" if doubt.own_similarity is None else f"{doubt.own_similarity:.2f}"
    return (
        f"{Path(doubt.path).relative_to(folder)} is labelled {doubt.vehicle_id} ({own}); "
        f"suggested: {doubt.suggested_id} ({doubt.suggested_similarity:.2f})"
    )


def write_doubts_picture(path: Path, sides: Mapping[str, Sequence[Doubt]]) -> None:
    """A panel for each doubt, numbered as in the lists."""
    tiles = 2 + max(len(doubt.own_paths) for doubts in sides.values() for doubt in doubts)
    sheets = [_sheet(TITLES[side], doubts, tiles) for side, doubts in sides.items() if doubts]
    with files.replacing(path) as partial:
        Image.fromarray(np.concatenate(sheets)).save(partial, "PNG")


def _sheet(title: str, doubts: Sequence[Doubt], tiles: int) -> NDArray[np.uint8]:
    width, height, top = tiles * TILE + GAP, TILE + 2 * LINE + GAP, 2 * LINE + 2 * GAP
    rows = math.ceil(len(doubts) / COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * width + GAP, top + rows * height), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((GAP, GAP // 2), title, "black", ImageFont.load_default(LINE))
    draw.text((GAP, GAP + LINE), LEGEND, "black", ImageFont.load_default(LINE - 4))
    for index, doubt in enumerate(doubts):
        row, column = divmod(index, COLUMNS)
        sheet.paste(_panel(index + 1, doubt, tiles), (GAP + column * width, top + row * height))
    return np.array(sheet)


def _panel(number: int, doubt: Doubt, tiles: int) -> Image.Image:
    panel = Image.new("RGB", (tiles * TILE, TILE + 2 * LINE), "white")
    draw, font = ImageDraw.Draw(panel), ImageFont.load_default(LINE - 5)
    draw.text((0, 0), printable(f"{number}. {Path(doubt.path).name}")[:99], "black", font)
    # The doubted image stands between the two ids that claim it.
    shown = [(path, OWN, doubt.vehicle_id) for path in reversed(doubt.own_paths)]
    shown += [(doubt.path, DOUBTED, doubt.vehicle_id)]
    shown += [(doubt.suggested_path, SUGGESTED, doubt.suggested_id)]
    for place, (path, colour, vehicle) in enumerate(shown, start=tiles - len(shown)):
        tile = Image.new("RGB", (TILE, TILE + LINE), colour)
        tile.paste(thumbnail(path, TILE - 2 * FRAME), (FRAME, FRAME))
        ImageDraw.Draw(tile).text((FRAME, TILE - 1), printable(vehicle)[:99], "white", font)
        panel.paste(tile, (place * TILE, LINE))
    return panel
