"""Footage in which every pixel is known, and the command run on it."""

import csv
import json

import numpy as np
from PIL import Image

from tests.cli.calling import call

WIDTH, HEIGHT, FRAMES = 240, 128, 60
COLOURS = {1: (200, 30, 30), 2: (30, 180, 40), 3: (40, 60, 220)}
# Frame (from 1), track, left, top, width, height. Each box is a frame's travel behind the next.
BOXES = [
    (first + step, track, 8 + 12 * step, top, 40, 32)
    for track, first, top in ((1, 3, 8), (2, 20, 48), (3, 44, 88))
    for step in range(16)
]


def paint(boxes=BOXES):
    """Each box has its track's colour, and a white upper left quarter."""
    frames = np.full((FRAMES, HEIGHT, WIDTH, 3), 100, np.uint8)
    for frame, track, left, top, width, height in boxes:
        frames[frame - 1, top : top + height, left : left + width] = COLOURS[track]
        frames[frame - 1, top : top + height // 2, left : left + width // 2] = 255
    return frames


def write_lines(file, rows, delimiter=",", header=""):
    file.write_text(header + "".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    return file


def write_frames(folder, name="{}.png".format):
    folder.mkdir()
    for number, pixels in enumerate(paint(), start=1):
        Image.fromarray(pixels).save(folder / name(number), compress_level=1)
    return folder


def write_ultralytics(folder, name="clip_{}.txt".format, confidence=(), boxes=BOXES):
    folder.mkdir(parents=True, exist_ok=True)
    for frame, track, left, top, width, height in boxes:
        x, y = (left + width / 2) / WIDTH, (top + height / 2) / HEIGHT
        values = 2, x, y, width / WIDTH, height / HEIGHT, *confidence, track
        with (folder / name(frame)).open("a") as file:
            print(*(f"{value:g}" for value in values), file=file)
    return folder


def run(footage, tracks, output, *options, camera="gate"):
    return call("crops", footage, tracks, f"--camera={camera}", "--output", output, *options)


def crops(*arguments, **camera):
    outcome = run(*arguments, "--json", **camera)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def refusal(*arguments, **camera):
    outcome = run(*arguments, **camera)
    assert outcome.code == 1, outcome.out
    return outcome.err


def rows_of(output, **dialect):
    with (output / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def frame_of(row):
    return int(row["path"].rpartition("_")[2].removesuffix(".jpg"))


def assert_right(output, count=12):
    """A crop from the next frame, or turned, or of another track, is far from this picture."""
    rows = rows_of(output)
    assert len(rows) == count
    for row in rows:
        track = int(row["track"].rpartition("-")[2])
        expected = paint([(1, track, 0, 0, 40, 32)])[0, :32, :40]
        with Image.open(output / row["path"]) as crop:
            assert np.abs(np.asarray(crop, int) - expected).mean() < 7
