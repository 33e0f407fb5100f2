"""The look-alike benchmark: as alike as VeRi, readable, and frozen."""

import csv
import hashlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.jobs import make_job
from vehreid.checks import require_sound
from vehreid.data.synthetic import (
    SyntheticConfig,
    default_config,
    face_mask,
    patterns,
    read_rendered,
    render_dataset,
    worlds,
)
from vehreid.data.synthetic.bodywork import build_mesh
from vehreid.data.synthetic.model_lines import draw_from_line
from vehreid.data.synthetic.render import photograph
from vehreid.data.synthetic.traffic import Sighting
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.inference.seen import find_seen, record_of

FEW = {"train_vehicles": 2, "val_vehicles": 0, "test_vehicles": 12}


def render(folder, **settings):
    folder.mkdir(exist_ok=True)
    render_dataset(default_config("lookalike").model_copy(update=settings), 0, folder, "lookalike")
    with (folder / "labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name, kind=float):
    return np.array([kind(row[name]) for row in rows])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lookalike")


@pytest.fixture(scope="module")
def rows(folder):
    """The whole test split of seed 0, and the first vehicles of the other two."""
    return render(folder, train_vehicles=64, val_vehicles=8)


@pytest.fixture(scope="module")
def dataset(folder, rows):
    return read_rendered(folder, "lookalike")


@pytest.fixture(scope="module")
def pixels(folder, rows):
    """Each image's longer side, mean red, green and blue, deviation, and mean step in a row."""

    def measure(row):
        with Image.open(folder / row["path"]) as image:
            values = np.asarray(image, dtype=np.float32)
        steps = np.abs(np.diff(values, axis=1))
        return max(image.size), *values.mean(axis=(0, 1)), values.std(), steps.mean()

    return np.array([measure(row) for row in rows])


def test_it_is_frozen(rows, pixels):
    """The documented scores hold for these very images. A different benchmark needs a new name."""
    names = "path", "viewpoint", "color", "type", "model", "track", "split", "night"
    text = "".join(row[name] for row in rows for name in names)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "a31bf953362d143f"
    numbers = [column(rows, name).mean() for name in ("time", "azimuth", "distance", "hidden")]
    assert numbers == pytest.approx([1951.8, 178.73, 23.243, 0.0375], rel=2e-3)
    # With room for another version of the JPEG library.
    assert pixels.mean(axis=0) == pytest.approx([80.5, 86.86, 83.96, 82.27, 44.14, 9.05], abs=0.05)
    assert pixels.std(axis=0) == pytest.approx([19.98, 31.49, 30.72, 30.21, 13.08, 2.86], abs=0.05)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_its_vehicles_are_at_least_as_alike_as_veris(seed, dataset):
    """VeRi's figures are those of its 200 test vehicles."""
    if seed:
        rng = np.random.default_rng(seed)
        world = worlds.LookalikeWorld(rng)
        looks = [(v.color, v.type) for v in (world.vehicle("test", n, rng) for n in range(480))]
    else:
        first = dataset.query[np.unique(dataset.query.vehicle, return_index=True)[1]]
        looks = list(zip(first.color, first.type, strict=True))
    counts = Counter(looks)
    share_alike = np.array([counts[look] - 1 for look in looks]) / (len(looks) - 1)
    assert share_alike.mean() > 0.095
    assert np.median(share_alike) > 11 / 199
    colors, types = np.transpose(looks)
    assert np.isin(colors, ["black", "white", "gray"]).mean() > 0.34 + 0.21 + 0.18
    assert (colors == "black").mean() > 0.34
    assert (types == "sedan").mean() > 0.49


def test_a_fifth_of_the_test_vehicles_are_of_lines_that_no_other_split_shows(dataset):
    test = dataset.query
    per_line = Counter(dict(zip(test.vehicle, test.model, strict=True)).values())
    assert list(per_line.values()) == [12] * 40
    assert len(per_line.keys() - {*dataset.train.model, *dataset.val.model}) == 8
    assert len(set(zip(test.model, test.type, strict=True))) == 40


@pytest.mark.parametrize(
    ("panel", "facing"),
    [("windscreen", 0), ("bonnet", 0), ("door", 90), ("rear_window", 180), ("tailgate", 180)],
)
def test_every_detail_shows_on_its_own_face_at_the_training_size(panel, facing):
    rng = np.random.default_rng(0)
    world = worlds.LookalikeWorld(rng)

    def changed_pixels(vehicle, camera, azimuth):
        bearing = np.arctan2(camera.position[1], camera.position[0])
        sighting = Sighting(0, 0, 0, np.zeros(2), bearing - np.radians(azimuth))
        meshes = (
            build_mesh(replace(vehicle, details=d)) for d in ({}, {panel: vehicle.details[panel]})
        )
        photos = (photograph(m, camera, sighting, 96, np.random.default_rng(0)) for m in meshes)
        bare, marked = (np.asarray(photo.image.resize((64, 64)), dtype=int) for photo in photos)
        return (np.abs(marked - bare).max(axis=2) > 25).sum()

    vehicles = [draw_from_line(line, rng) for line in world.lines * 4]
    cameras = world.cameras + world.night_cameras
    for pattern in patterns.DETAILS[panel]:
        marked = [v for v in vehicles if panel in v.details and v.details[panel].pattern == pattern]
        pairs = list(zip(marked, rng.permutation(cameras), strict=False))
        assert np.median([changed_pixels(*pair, facing) for pair in pairs]) >= 15
        assert np.median([changed_pixels(*pair, 180 if facing < 90 else 0) for pair in pairs]) < 5


def test_night_is_dark_and_does_not_tell_the_vehicle(rows, pixels):
    night, vehicles = column(rows, "night") == 1, column(rows, "vehicle_id", str)
    assert 0.1 < night.mean() < 0.3
    assert pixels[night, 1:4].mean() < 0.65 * pixels[~night, 1:4].mean()
    assert np.isin(list(set(vehicles[night])), vehicles[~night]).mean() > 0.95


def test_far_cameras_give_small_crops(rows, pixels):
    distances, sides = column(rows, "distance"), pixels[:, 0]
    assert (sides.min(), sides.max()) == (44, 96)
    assert np.corrcoef(distances, sides)[0, 1] < -0.85


def test_hidden_is_what_the_obstacle_takes_from_the_mask(tmp_path, monkeypatch):
    def render_areas(chance):
        monkeypatch.setattr(worlds, "OBSTACLE_CHANCE", chance)
        rows = render(folder := tmp_path / str(chance), **FEW)
        areas = [np.count_nonzero(face_mask(folder / row["path"])) for row in rows]
        return np.array(areas), column(rows, "hidden")

    (whole, none), (left, hidden) = render_areas(0), render_areas(1)
    assert not none.any()
    assert hidden == pytest.approx(1 - left / whole, abs=0.05)
    assert np.median(hidden) > 0.1
    assert hidden.max() < 0.5


def test_its_test_set_is_sound_and_is_not_taken_for_its_training_set(dataset, tmp_path):
    require_sound(dataset, EvaluationConfig(), tmp_path, training=True)
    trained_on = record_of(dataset.train, tmp_path)
    assert not find_seen(trained_on, dataset.query, dataset.val, cache_dir=tmp_path)


def test_the_smallest_images_can_be_rendered(tmp_path):
    assert render(tmp_path, **FEW | {"test_vehicles": 40, "image_size": 16})


def test_jobs_and_tools_render_the_same_data_unless_told_otherwise():
    job = make_job("dataset=lookalike", "size=small")
    assert (job.dataset.name, job.synthetic) == ("lookalike", default_config("lookalike"))
    assert make_job("dataset=lookalike").synthetic == make_job().synthetic != SyntheticConfig()
    assert make_job("dataset=lookalike", "synthetic.test_vehicles=9").synthetic.test_vehicles == 9
