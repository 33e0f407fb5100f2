"""A small, trainable dataset in every format.

Each holds the same twelve vehicles, seen six times by three cameras. Vehicles 1 to 8 are for
training and 9 to 12 for testing, except in the folder format, which draws its own split.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import savemat

from vehreid.data.readers import DatasetConfig
from vehreid.viewpoints import VIEWPOINTS

VAMI_CODES = {"front": 0, "rear": 1, "side": 2, "front_side": 3, "rear_side": 4}


@dataclass(frozen=True)
class Shot:
    vehicle: int
    index: int

    @property
    def number(self) -> int:
        return 10 * self.vehicle + self.index

    @property
    def camera(self) -> int:
        return self.index // 2 + 1

    @property
    def viewpoint(self) -> str:
        return VIEWPOINTS[self.index % len(VIEWPOINTS)]

    @property
    def color(self) -> int:
        return self.vehicle % 3 + 1

    @property
    def type(self) -> int:
        return self.vehicle % 2 + 1

    def save(self, path: Path) -> Path:
        """Noise over the vehicle's own colour, with a bright band that gives the viewpoint away."""
        paint = np.random.default_rng(self.vehicle).integers(0, 200, 3)
        pixels = paint + np.random.default_rng(1000 + self.number).integers(0, 56, (20, 24, 3))
        band = 4 * VIEWPOINTS.index(self.viewpoint)
        pixels[band : band + 4] = 255
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)
        return path


TRAIN = [Shot(vehicle, index) for vehicle in range(1, 9) for index in range(6)]
TEST = [Shot(vehicle, index) for vehicle in range(9, 13) for index in range(6)]
QUERY = [shot for shot in TEST if shot.index in (0, 3)]
GALLERY = [shot for shot in TEST if shot not in QUERY]  # where a format keeps the two apart


def write_lines(file: Path, lines: Iterable[str]) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return file


def write_struct(file: Path, variable: str, viewpoints: dict[str, object]) -> Path:
    """A MATLAB struct array like those of VAMI's authors."""
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = np.array(list(viewpoints.items()), dtype=[("name", "O"), ("viewpoint", "O")])
    savemat(file, {variable: rows})
    return file


def veri_name(shot: Shot) -> str:
    return f"{shot.vehicle:04d}_c{shot.camera:03d}_{5 * shot.number:08d}_0.jpg"


def write_veri(root: Path) -> DatasetConfig:
    for split, shots in {"train": TRAIN, "query": QUERY, "test": TEST}.items():
        for shot in shots:
            shot.save(root / f"image_{split}" / veri_name(shot))
        write_lines(root / f"name_{split}.txt", map(veri_name, shots))
    for split, shots in {"train": TRAIN, "test": TEST}.items():
        items = [
            f'<Item imageName="{veri_name(s)}" vehicleID="{s.vehicle:04d}" '
            f'cameraID="c{s.camera:03d}" colorID="{s.color}" typeID="{s.type}" />'
            for s in shots
        ]
        start = ['<?xml version="1.0" encoding="gb2312" ?>', "<TrainingImages><Items>"]
        write_lines(root / f"{split}_label.xml", [*start, *items, "</Items></TrainingImages>"])
    tracks = [
        f"{veri_name(first)[:9]}_t{first.number:04d} {veri_name(first)} {veri_name(second)} "
        for first, second in zip(TEST[::2], TEST[1::2], strict=True)
    ]
    write_lines(root / "test_track_VeRi.txt", tracks)
    write_lines(root / "camera_ID.txt", ["3 1 2"])
    write_lines(root / "camera_Dist.txt", ["0 100 300", "0 0 200", "0 0 0"])

    labels = root / "viewpoints"
    codes = {veri_name(shot): VAMI_CODES[shot.viewpoint] for shot in reversed(TRAIN)}
    write_struct(labels / "veri_train_id_tp_cl_vp.mat", "train_label", codes)
    for name, shots in {"query_vp": QUERY, "test_vp": TEST}.items():
        savemat(labels / f"{name}.mat", {name: [VAMI_CODES[s.viewpoint] + 1 for s in shots]})
    return DatasetConfig(name="veri", root=root, viewpoints=labels)


def write_vehicleid(root: Path) -> DatasetConfig:
    for name, shots in {"train_list": TRAIN, "test_list_800": TEST}.items():
        for shot in shots:
            shot.save(root / "image" / f"{shot.number:07d}.jpg")
        lines = (f"{shot.number:07d} {shot.vehicle}" for shot in shots)
        write_lines(root / "train_test_split" / f"{name}.txt", lines)
    described = TRAIN[6::6]  # as in the release, not every vehicle has attributes
    write_lines(root / "attribute/color_attr.txt", (f"{s.vehicle} {s.color}" for s in described))
    write_lines(root / "attribute/model_attr.txt", (f"{s.vehicle} {s.type}" for s in described))
    codes = {f"{s.number:07d}.jpg": [0, 0, 1, 1, 1, []][s.index] for s in TRAIN}
    labels = write_struct(root / "vehicle_train_label.mat", "vehicleid_train_label", codes)
    return DatasetConfig(name="vehicleid", root=root, viewpoints=labels)


def write_veriwild(root: Path) -> DatasetConfig:
    names = {shot: f"{shot.vehicle:05d}/{shot.number:06d}" for shot in TRAIN + TEST}
    lists = root / "train_test_split"
    for name, shots in {
        "train_list": TRAIN,
        "test_3000_query": QUERY,
        "test_3000": GALLERY,
    }.items():
        write_lines(lists / f"{name}.txt", (names[shot] for shot in shots))
    info = [
        f"{name};{s.camera};2018-03-01 10:{s.vehicle:02d}:{s.index:02d};make {s.vehicle % 4};"
        f"type {s.type};color {s.color}"
        for s, name in names.items()
    ]
    write_lines(lists / "vehicle_info.txt", ["id/image;Camera ID;Time;Model;Type;Color", *info])
    labels = _save_with_viewpoints(root, {s: f"images/{name}.jpg" for s, name in names.items()})
    return DatasetConfig(name="veriwild", root=root, viewpoints=labels)


def write_vric(root: Path) -> DatasetConfig:
    paths = {}
    for split, shots in {"train": TRAIN, "probe": QUERY, "gallery": GALLERY}.items():
        paths |= {shot: f"{split}_images/MVI_{shot.number}.jpg" for shot in shots}
        lines = (f"MVI_{shot.number}.jpg {shot.vehicle} {shot.camera}" for shot in shots)
        write_lines(root / f"vric_{split}.txt", lines)
    return DatasetConfig(name="vric", root=root, viewpoints=_save_with_viewpoints(root, paths))


def write_csv(root: Path) -> DatasetConfig:
    rows = ["path,vehicle_id,camera,viewpoint,color,type,track,time,split"]
    for s in TRAIN + TEST:
        s.save(root / "images" / f"{s.number}.jpg")
        rows.append(
            f"images/{s.number}.jpg,{s.vehicle:03d},cam{s.camera},{s.viewpoint},color {s.color},"
            f"type {s.type},{s.vehicle}-{s.camera},{s.number},{'train' if s in TRAIN else 'test'}"
        )
    write_lines(root / "labels.csv", rows)
    return DatasetConfig(name="custom", root=root)


def write_folders(root: Path) -> DatasetConfig:
    paths = {shot: f"car {shot.vehicle}/{shot.index}.png" for shot in TRAIN + TEST}
    labels = _save_with_viewpoints(root, paths)
    return DatasetConfig(name="custom", root=root, viewpoints=labels, test_fraction=1 / 3)


def _save_with_viewpoints(root: Path, paths: dict[Shot, str]) -> Path:
    for shot, path in paths.items():
        shot.save(root / path)
    rows = (f"{path},{shot.viewpoint}" for shot, path in paths.items())
    return write_lines(root / "viewpoints.csv", ["path,viewpoint", *rows])


TREES: dict[str, Callable[[Path], DatasetConfig]] = {
    "veri": write_veri,
    "vehicleid": write_vehicleid,
    "veriwild": write_veriwild,
    "vric": write_vric,
    "csv": write_csv,
    "folders": write_folders,
}
