"""The labels that a model doubts, as a list and as a picture."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from vehreid import files
from vehreid.checks.doubtful import OTHERS_SHOWN, Doubt
from vehreid.console import printable, show
from vehreid.report.pictures import thumbnail

TILE, FRAME, LINE, GAP = 128, 4, 18, 16  # pixels
COLUMNS = 3
DOUBTED, OWN, SUGGESTED = "#d95f02", "#666666", "#1f6fb4"


def print_doubts(doubts: Sequence[Doubt]) -> None:
    if not doubts:
        show("The model has no opinion, since fewer than two vehicles have an id and an image.")
        return
    folder = os.path.commonpath([Path(doubt.path).parent for doubt in doubts])
    lines = (
        f"{number:>3}. {Path(doubt.path).relative_to(folder)} is labelled {doubt.vehicle_id} "
        f"({_figure(doubt.own_similarity)}); suggested: {doubt.suggested_id} "
        f"({_figure(doubt.suggested_similarity)})"
        for number, doubt in enumerate(doubts, start=1)
    )
    show(
        f"\nThe labels in {printable(folder)} that the model doubts most, with each image's "
        "similarity to the two ids:",
        *map(printable, lines),
        "These are a model's opinion, and sound labels are listed too. Look at the photos "
        "(--picture) before you change an id.",
    )


def write_doubts_picture(path: Path, doubts: Sequence[Doubt]) -> None:
    """A panel for each doubt, numbered as in the list."""
    tiles = 2 + min(OTHERS_SHOWN, max(len(doubt.own_paths) for doubt in doubts))
    width, height, top = tiles * TILE + GAP, TILE + 2 * LINE + GAP, LINE + GAP
    rows = math.ceil(len(doubts) / COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * width + GAP, top + rows * height), "white")
    legend = (
        "A model's opinion. Orange: the doubted image. Grey: other images with its id. "
        "Blue: the most similar image with another id."
    )
    ImageDraw.Draw(sheet).text((GAP, GAP // 2), legend, "black", ImageFont.load_default(LINE - 4))
    for index, doubt in enumerate(doubts):
        row, column = divmod(index, COLUMNS)
        sheet.paste(_panel(index + 1, doubt, tiles), (GAP + column * width, top + row * height))
    with files.replacing(path) as partial:
        sheet.save(partial, "PNG")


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


def _figure(similarity: float | None) -> str:
    return "seen once" if similarity is None else f"{similarity:.2f}"
