"""The built-in dataset, checked against its own pixels and against geometry."""

import csv
from collections import Counter
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from vehreid.data.synthetic import (
    BACKGROUND,
    FRONT,
    REAR,
    SIDE,
    TOP,
    SyntheticConfig,
    face_mask,
    read_rendered,
    render_dataset,
)
from vehreid.data.synthetic.bodywork import build_mesh
from vehreid.data.synthetic.vehicles import draw_vehicle
from vehreid.viewpoints import VIEWPOINTS

SMALL = {"train_vehicles": 4, "val_vehicles": 2, "test_vehicles": 3, "images_per_vehicle": 4}


def render(folder: Path, seed: int = 0, **settings: int) -> Path:
    folder.mkdir(exist_ok=True)
    render_dataset(SyntheticConfig(**settings), seed, folder)
    return folder


def contents(folder: Path, pattern: str = "*.*") -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The default test vehicles, which do not depend on the size of the other splits."""
    return render(tmp_path_factory.mktemp("synthetic"), train_vehicles=3, val_vehicles=2)


@pytest.fixture(scope="module")
def dataset(folder):
    return read_rendered(folder)


@pytest.fixture(scope="module")
def rows(folder):
    with (folder / "labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_seed_decides_every_byte(tmp_path):
    first = contents(render(tmp_path / "first", 1, **SMALL))
    assert first == contents(render(tmp_path / "again", 1, **SMALL))
    assert first != contents(render(tmp_path / "other", 2, **SMALL))


def test_more_training_vehicles_leave_the_test_images_alone(tmp_path):
    fewer = contents(render(tmp_path / "fewer", **SMALL), "test*")
    more = contents(render(tmp_path / "more", **SMALL | {"train_vehicles": 6}), "test*")
    assert fewer
    assert fewer == more


def test_the_smallest_settings_still_give_every_vehicle_two_cameras(tmp_path):
    smallest = {"val_vehicles": 0, "images_per_vehicle": 2, "image_size": 16}
    dataset = read_rendered(render(tmp_path, **SMALL | smallest))
    assert len(dataset.val) == 0
    assert len(set(zip(dataset.train.vehicle, dataset.train.camera, strict=True))) == 8


@pytest.mark.parametrize("setting", ["train_vehicles", "images_per_vehicle", "image_size"])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(ValidationError, match=setting):
        SyntheticConfig(**{setting: 1})


def test_records_match_the_files(folder, dataset, rows):
    splits = (dataset.train, dataset.val, dataset.query)
    assert [len(set(split.vehicle)) for split in splits] == [3, 2, 100]
    assert len({row["vehicle_id"] for row in rows}) == 105
    assert {Path(p) for split in splits for p in split.path} == set(folder.glob("images/*"))
    assert list(dataset.gallery.path) == list(dataset.query.path)
    words = [VIEWPOINTS[viewpoint] for split in splits for viewpoint in split.viewpoint]
    assert words == [row["viewpoint"] for row in rows]
    assert len(dataset.query) == pytest.approx(1200, rel=0.1)


def test_most_vehicles_have_a_look_alike(dataset):
    test = dataset.query
    looks = dict(zip(test.vehicle, zip(test.type, test.color, strict=True), strict=True))
    assert sum(count for count in Counter(looks.values()).values() if count > 1) > 60


def test_every_viewpoint_is_common_and_some_vehicles_miss_some(dataset):
    test = dataset.query
    assert np.bincount(test.viewpoint, minlength=5).min() > 0.08 * len(test)
    views = [len(set(test.viewpoint[test.vehicle == vehicle])) for vehicle in set(test.vehicle)]
    assert min(views) < max(views) == 5


def test_viewpoints_follow_the_azimuth(rows):
    centres = np.radians([0, 45, 90, 135, 180])
    for row in rows:
        off_nose = np.arccos(np.cos(np.radians(float(row["azimuth"]))))
        assert abs(off_nose - centres[VIEWPOINTS.index(row["viewpoint"])]) < np.radians(22.51)


def test_masks_show_the_faces_that_the_azimuth_implies(folder, rows):
    for row in rows[::3]:
        mask, azimuth = face_mask(folder / row["path"]), np.radians(float(row["azimuth"]))
        with Image.open(folder / row["path"]) as image:
            assert mask.shape == (image.height, image.width)
        assert max(mask.shape) == 96
        share = np.bincount(mask.ravel()) / mask.size
        assert 0.05 < share[BACKGROUND] < 0.7
        assert share[TOP] > 0
        if row["viewpoint"] == "side":
            assert share[SIDE] > share[FRONT] + share[REAR]
        else:
            near, far = (FRONT, REAR) if np.cos(azimuth) > 0 else (REAR, FRONT)
            assert share[near] > share[far]
        if row["viewpoint"] == "front_side":
            # Seen from its left, a vehicle points to the left of the picture.
            nose, flank = (np.nonzero(mask == face)[1].mean() for face in (FRONT, SIDE))
            assert (nose < flank) == (np.sin(azimuth) > 0)


def test_left_and_right_are_mirror_images():
    rng = np.random.default_rng(0)
    for _ in range(20):
        mesh = build_mesh(draw_vehicle(rng))
        colors = np.repeat(mesh.colors, np.diff(mesh.bounds), axis=0)
        painted = np.hstack([mesh.points.round(5), colors])
        assert set(map(tuple, painted)) == set(map(tuple, painted * (1, -1, 1, 1, 1, 1)))


def test_road_distances_are_shortest_paths(dataset):
    distances = dataset.roads.distances
    assert set(dataset.roads.cameras) == set(dataset.query.camera)
    np.testing.assert_array_equal(distances, distances.T)
    np.testing.assert_array_equal(distances > 0, ~np.eye(16, dtype=bool))
    np.testing.assert_array_equal((distances[:, :, None] + distances).min(axis=1), distances)


def test_tracks_are_short_and_times_follow_the_roads(dataset, rows):
    number = dataset.roads.cameras.index
    for _, images in groupby(rows, lambda row: row["vehicle_id"]):
        tracks = [list(track) for _, track in groupby(images, lambda row: row["track"])]
        assert len(tracks) >= 2
        assert all(len(t) <= 3 and len({row["camera"] for row in t}) == 1 for t in tracks)
        for (left, *_), (reached, *_) in pairwise(tracks):
            metres = dataset.roads.distances[number(left["camera"]), number(reached["camera"])]
            assert 6 < metres / (float(reached["time"]) - float(left["time"])) < 19


def color_histogram(path: str, levels: int) -> np.ndarray:
    """Square roots of an RGB histogram, so that a dot product is Bhattacharyya's."""
    with Image.open(path) as image:
        bins = (np.asarray(image) // (256 // levels)).reshape(-1, 3) @ (levels**2, levels, 1)
    return np.sqrt(np.bincount(bins, minlength=levels**3) / len(bins))


@pytest.mark.parametrize("levels", [4, 8])
def test_a_color_histogram_stays_under_20_map(dataset, levels):
    test = dataset.query
    features = np.array([color_histogram(path, levels) for path in test.path])
    precisions = []
    for query, similarity in enumerate(features @ features.T):
        same = test.vehicle == test.vehicle[query]
        counted = ~(same & (test.camera == test.camera[query]))
        ranks = 1 + np.flatnonzero(same[counted][np.argsort(-similarity[counted])])
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    print(f"{levels}x{levels}x{levels} bins: {100 * np.mean(precisions):.1f} mAP")
    assert 0.02 < np.mean(precisions) < 0.2  # chance is about 0.01
