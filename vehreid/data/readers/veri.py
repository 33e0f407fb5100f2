"""VeRi-776, as released."""

import logging
import re
from pathlib import Path

import numpy as np

from vehreid.data.images import find_images
from vehreid.data.readers.text import read_fields, read_text
from vehreid.data.readers.veri_files import read_items, read_tracks
from vehreid.data.records import Dataset, Records, Roads
from vehreid.errors import InputError

log = logging.getLogger(__name__)

_NAME = re.compile(r"(?P<vehicle>\d+)_(?P<camera>c\d+)_(?P<frame>\d+)_\d+\.\w+")


def read_veri(root: Path) -> Dataset:
    train = _read_split(root, "train", _read_attributes(root / "train_label.xml"), tracks={})
    # Every query is a test image too, under the same name.
    attributes, tracks = _read_attributes(root / "test_label.xml"), _read_tracks(root)
    return Dataset(
        name="veri",
        train=train,
        val=train[:0],
        query=_read_split(root, "query", attributes, tracks),
        gallery=_read_split(root, "test", attributes, tracks),
        roads=_read_roads(root),
    )


def _read_split(
    root: Path, split: str, attributes: dict[str, dict[str, str]], tracks: dict[str, str]
) -> Records:
    folder = root / f"image_{split}"
    names = _image_names(folder, root / f"name_{split}.txt")
    parts = []
    for name in names:
        if not (match := _NAME.fullmatch(name)):
            raise InputError(
                f"{folder / name}: not named like 0002_c002_00030600_0.jpg. "
                "For other data in VeRi's folders, such as CityFlow, use dataset=custom"
            )
        parts.append(match)
    return Records.from_columns(
        path=[f"{folder}/{name}" for name in names],
        vehicle=[part["vehicle"] for part in parts],
        camera=[part["camera"] for part in parts],
        time=[int(part["frame"]) for part in parts],
        color=[attributes.get(name, {}).get("colorID", "") for name in names],
        type=[attributes.get(name, {}).get("typeID", "") for name in names],
        track=[tracks.get(name, "") for name in names],
    )


def _image_names(folder: Path, name_list: Path) -> list[str]:
    """Sorted, as VeRi's index files assume. A listed image that is lost stays, to be reported."""
    names = {image.name for image in find_images(folder)}
    if name_list.exists():
        names |= {fields[0] for _, fields in read_fields(name_list, "image")}
    return sorted(names)


def _read_attributes(file: Path) -> dict[str, dict[str, str]]:
    if not file.exists():
        log.warning("%s is missing, so those images have no colour or type", file)
        return {}
    return read_items(file)


def _read_tracks(root: Path) -> dict[str, str]:
    for file in (root / "test_track_VeRi.txt", root / "test_track.txt"):
        if file.exists():
            return read_tracks(file)
    return {}


def _read_roads(root: Path) -> Roads | None:
    id_file, distance_file = root / "camera_ID.txt", root / "camera_Dist.txt"
    if not (id_file.exists() and distance_file.exists()):
        return None
    cameras = tuple(f"c{int(number):03d}" for number in re.findall(r"\d+", read_text(id_file)))
    numbers = read_text(distance_file).replace(",", " ").split()
    try:
        distances = np.array(numbers, dtype=np.float64).reshape(len(cameras), len(cameras))
    except ValueError:
        # Only spatio-temporal fusion needs these, so they do not stand in the way of the rest.
        log.warning(
            "Ignoring %s: expected one number for each pair of the %d cameras in %s",
            *(distance_file, len(cameras), id_file.name),
        )
        return None
    return Roads(cameras, np.maximum(distances, distances.T))  # one triangle may be left at zero
