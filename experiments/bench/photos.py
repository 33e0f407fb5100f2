"""Datasets of any size, for timing only: JPEG files that cost about what photos cost to decode."""

import csv
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from vehreid.viewpoints import VIEWPOINTS

PER_VEHICLE = 10
TEST_IMAGES = 40
VERI_SIDE = 224  # pixels: about that of VeRi's crops
TEXTURE_SIDE = 2048


@cache
def write_dataset(scratch: Path, training_images: int, side: int) -> Path:
    """Returns its labels.csv."""
    folder = scratch / f"dataset-{training_images}-{side}"
    paths = write_photos(folder / "images", training_images + TEST_IMAGES, side)
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "vehicle_id", "camera", "viewpoint", "split"])
        first_tested = training_images // PER_VEHICLE
        for row, path in enumerate(paths):
            vehicle, camera = divmod(row, PER_VEHICLE)
            split = "train" if vehicle < first_tested else "test"
            table.writerow([path, vehicle, camera, VIEWPOINTS[row % len(VIEWPOINTS)], split])
    return folder / "labels.csv"


def write_photos(folder: Path, count: int, side: int, seed: int = 0) -> list[Path]:
    """Different crops of one texture of soft shapes and fine grain."""
    random = np.random.default_rng(seed)
    shapes = Image.fromarray(random.integers(240, size=(128, 128, 3), dtype=np.uint8))
    smooth = np.asarray(shapes.resize((TEXTURE_SIDE, TEXTURE_SIDE), Image.Resampling.BILINEAR))
    grain = random.integers(16, size=(TEXTURE_SIDE, TEXTURE_SIDE, 1), dtype=np.uint8)
    texture, room = Image.fromarray(smooth + grain), TEXTURE_SIDE - side

    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:06}.jpg" for number in range(count)]
    for path, corner in zip(paths, random.choice(room**2, count, replace=False), strict=True):
        left, top = divmod(int(corner), room)
        texture.crop((left, top, left + side, top + side)).save(path, quality=90)
    return paths
