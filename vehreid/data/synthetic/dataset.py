"""Writing the rendered dataset to a folder, and reading it back."""

import csv
import json
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from vehreid.config import Config
from vehreid.console import track
from vehreid.data.records import Dataset, Records, Roads
from vehreid.data.synthetic.bodywork import build_mesh
from vehreid.data.synthetic.render import photograph
from vehreid.data.synthetic.traffic import JUNCTIONS, drive
from vehreid.data.synthetic.worlds import WORLDS, World
from vehreid.viewpoints import VIEWPOINTS

SPLITS = ("train", "val", "test")
CAMERA_NAMES = tuple(f"c{junction + 1:02d}" for junction in range(JUNCTIONS))
JPEG_QUALITY = 92
LABELS = (
    *("path", "vehicle_id", "camera", "viewpoint", "color", "type"),
    *("track", "time", "split", "azimuth"),
)


class SyntheticConfig(Config):
    train_vehicles: int = Field(default=300, ge=2, le=100_000)
    val_vehicles: int = Field(default=100, ge=0, le=100_000)
    test_vehicles: int = Field(default=100, ge=2, le=100_000)
    images_per_vehicle: int = Field(default=12, ge=2, le=1000)  # a mean
    image_size: int = Field(default=96, ge=16, le=1024)  # the longer side of a crop


def default_config(name: str) -> SyntheticConfig:
    """What a job renders for the dataset of this name, unless it is told otherwise."""
    return SyntheticConfig(test_vehicles=480) if name == "lookalike" else SyntheticConfig()


def render_dataset(
    config: SyntheticConfig, seed: int, folder: Path, name: str = "synthetic"
) -> None:
    """Write images/, masks/, labels.csv and roads.json into an empty folder."""
    world = WORLDS[name](np.random.default_rng(seed))
    counts = (config.train_vehicles, config.val_vehicles, config.test_vehicles)
    vehicles = [
        (split, n) for split, count in zip(SPLITS, counts, strict=True) for n in range(count)
    ]

    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        columns = LABELS + world.extra_labels
        labels = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        labels.writeheader()
        for split, number in track(vehicles, "Rendering vehicles"):
            labels.writerows(_render_vehicle(config, seed, split, number, world, folder))
    roads = {"cameras": CAMERA_NAMES, "distances": world.town.road_distances().tolist()}
    (folder / "roads.json").write_text(json.dumps(roads), encoding="utf-8")


def _render_vehicle(
    config: SyntheticConfig, seed: int, split: str, number: int, world: World, folder: Path
) -> Iterator[dict[str, str | float]]:
    # Streams of its own keep a vehicle the same whatever the number of others, and its route and
    # framing the same whatever the image size.
    key = (SPLITS.index(split), number)
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
    vehicle, name = world.vehicle(split, number, rng), f"{split}{number:04d}"
    mesh = build_mesh(vehicle)
    spread = config.images_per_vehicle // 3
    images = config.images_per_vehicle + int(rng.integers(-spread, spread + 1))
    sightings = drive(world.town, images, rng)
    passes = groupby(sightings, attrgetter("track"))
    conditions = [world.conditions(next(frames), rng) for _, frames in passes]
    for index, (sighting, photo_rng) in enumerate(zip(sightings, rng.spawn(images), strict=True)):
        camera, obstacle = conditions[sighting.track]
        photo = photograph(mesh, camera, sighting, config.image_size, photo_rng, obstacle)
        path = f"images/{name}_{CAMERA_NAMES[sighting.junction]}_{index:03d}.jpg"
        photo.image.save(folder / path, quality=JPEG_QUALITY, subsampling=0)
        photo.mask.save(_mask_path(folder / path), compress_level=1)
        azimuth = round(photo.azimuth % 360, 1) % 360
        yield {
            "path": path,
            "vehicle_id": name,
            "camera": CAMERA_NAMES[sighting.junction],
            "viewpoint": _viewpoint(azimuth),
            "color": vehicle.color,
            "type": vehicle.type,
            "track": f"{name}_{sighting.track:02d}",
            "time": round(float(sighting.time), 2),
            "split": split,
            "azimuth": azimuth,
            "model": vehicle.model,
            "distance": round(photo.distance, 1),
            "night": int(camera.street_light is not None),
            "hidden": round(photo.hidden, 2),
        }


def _viewpoint(azimuth: float) -> str:
    """The nearest of eight directions, with left and right folded together."""
    return VIEWPOINTS[round(min(azimuth, 360 - azimuth) / 45)]


def read_rendered(folder: Path, name: str = "synthetic") -> Dataset:
    with (folder / "labels.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    column = {label: [row.get(label, "") for row in rows] for label in (*LABELS, "model")}
    root = folder.resolve()
    records = Records.from_columns(
        path=[str(root / path) for path in column["path"]],
        vehicle=column["vehicle_id"],
        viewpoint=[VIEWPOINTS.index(word) for word in column["viewpoint"]],
        time=[float(time) for time in column["time"]],
        **{label: column[label] for label in ("camera", "color", "type", "model", "track")},
    )
    train, val, test = (records[np.array(column["split"]) == split] for split in SPLITS)
    stored = json.loads((folder / "roads.json").read_text(encoding="utf-8"))
    roads = Roads(tuple(stored["cameras"]), np.array(stored["distances"]))
    return Dataset(name, train, val, query=test, gallery=test, roads=roads)


def face_mask(image_path: str | Path) -> NDArray[np.uint8]:
    """Which of BACKGROUND, FRONT, SIDE, REAR and TOP each pixel of a rendered image shows."""
    with Image.open(_mask_path(Path(image_path))) as mask:
        return np.array(mask, dtype=np.uint8)


def _mask_path(image_path: Path) -> Path:
    return image_path.parent.parent / "masks" / f"{image_path.stem}.png"
