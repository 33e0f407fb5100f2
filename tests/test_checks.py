import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.trees import TREES, write_csv, write_veri
from vehreid.checks import check_dataset
from vehreid.data.readers import hold_out, published, read_dataset
from vehreid.data.readers.published import Counts
from vehreid.data.records import Records
from vehreid.errors import InputError
from vehreid.scoring.labels import Truth


@pytest.fixture
def dataset(tmp_path):
    return read_dataset(write_csv(tmp_path))


@pytest.fixture
def check(tmp_path):
    def run(dataset, decode_images=False, **options):
        return check_dataset(dataset, tmp_path / "cache", decode_images=decode_images, **options)

    return run


def messages(report, *, fatal):
    return {problem.kind: problem.message for problem in report.problems if problem.fatal == fatal}


def with_test(dataset, **columns):
    test = replace(dataset.gallery, **{name: np.array(cells) for name, cells in columns.items()})
    return replace(dataset, query=test, gallery=test)


@pytest.mark.parametrize("name", TREES)
def test_a_sound_dataset_passes(tmp_path, check, name):
    dataset = hold_out(read_dataset(TREES[name](tmp_path)), 0.25, seed=0)
    report = check(dataset, decode_images=True)
    report.raise_if_fatal()
    assert {problem.kind for problem in report.problems} <= {"batch", "counts", "viewpoints"}


def test_the_report_as_json(tmp_path, check):
    result = json.loads(json.dumps(check(read_dataset(write_veri(tmp_path))).to_json()))
    assert result["query"] == {
        "images": 8,
        "vehicles": 4,
        "published": {"images": 1678, "vehicles": 200},
    }
    assert result["val"] == {"images": 0, "vehicles": 0}
    assert result["viewpoints"]["train"] == {
        "front": 16,
        "front_side": 8,
        "side": 8,
        "rear_side": 8,
        "rear": 8,
        "unknown": 0,
    }
    assert [(p["kind"], p["fatal"]) for p in result["problems"]] == [
        ("counts", False),
        ("batch", False),
    ]
    assert "train: 48 images of 8 vehicles, not 37,778 of 576" in result["problems"][0]["message"]


def test_missing_and_corrupt_images_are_reported_together(dataset, check):
    Path(dataset.train.path[0]).unlink()
    Path(dataset.gallery.path[0]).write_text("not a photo")
    assert messages(check(dataset), fatal=True).keys() == {"missing_images"}
    with pytest.raises(InputError, match=r"(?s)10\.jpg: No such file.*90\.jpg: corrupt"):
        check(dataset, decode_images=True).raise_if_fatal()


@pytest.mark.parametrize(
    ("split", "source", "sides"),
    [
        ("train", "gallery", "train and test"),
        ("val", "train", "train and val"),
        ("val", "gallery", "val and test"),
    ],
)
def test_a_vehicle_on_both_sides_is_fatal(dataset, check, split, source, sides):
    taken = getattr(dataset, source)[:6]
    leaky = replace(dataset, **{split: Records.join([getattr(dataset, split), taken])})
    found = messages(check(leaky), fatal=True)
    assert found["shared_vehicles"] == f"Vehicles in both {sides} (1):\n  {taken.vehicle[0]}"


def test_an_identical_file_is_fatal_except_in_a_released_benchmark(tmp_path, check, monkeypatch):
    dataset = read_dataset(write_veri(tmp_path))
    original, copy = dataset.gallery.path[1], dataset.train.path[0]
    shutil.copy(original, copy)
    assert f"{copy} = {original}" in messages(check(dataset), fatal=True)["shared_files"]

    sizes = (Counts(48, 8), [(Counts(8, 4), Counts(24, 4))])
    monkeypatch.setitem(published._BENCHMARKS, "veri", sizes)
    report = check(hold_out(dataset, 0.25, seed=0))
    assert not report.fatal
    assert messages(report, fatal=False).keys() == {"shared_files", "batch"}
    assert check(replace(dataset, train=Records.join([dataset.train, dataset.query]))).fatal


def test_a_copy_of_a_query_is_fatal_unless_it_is_junk(dataset, check):
    original, same_track, other_camera = dataset.gallery.path[:3]
    shutil.copy(original, same_track)
    assert not check(dataset).fatal
    assert not check(dataset, protocol="camera_free").fatal
    report = check(with_test(dataset, track=[""] * 24), protocol="camera_free")
    assert messages(report, fatal=True)["copies"].endswith(f"(1):\n  {original} = {same_track}")
    shutil.copy(original, other_camera)
    found = messages(check(dataset), fatal=True)["copies"]
    assert found.endswith(f"(1):\n  {original} = {other_camera}")


def test_a_copy_within_the_validation_set_is_fatal_for_training(dataset, check):
    dataset = hold_out(dataset, 0.25, seed=0)
    original, _, copy = dataset.val.path[:3]
    shutil.copy(original, copy)
    found = messages(check(dataset), fatal=True)
    assert found["validation_copies"].endswith(f"(1):\n  {original} = {copy}")
    assert not check(dataset, training=False).fatal


def test_identical_frames_are_never_listed_in_pairs(dataset, check, tmp_path, monkeypatch):
    listed, pairs = [], Truth.pairs
    monkeypatch.setattr(Truth, "pairs", lambda *args: listed.append(pairs(*args)) or listed[-1])
    paths = [shutil.copy(dataset.gallery.path[0], f"{tmp_path}/{row}.jpg") for row in range(500)]
    frames = Records.from_columns(paths, ["parked"] * 500, camera=np.arange(500) % 2)
    found = messages(check(replace(dataset, query=frames, gallery=frames)), fatal=True)
    assert found["copies"].endswith(f"(1):\n  {paths[0]} = {paths[1]}")
    assert sum(len(each.query) for each in listed) <= 500


def test_one_camera_leaves_no_match(dataset, check):
    one_camera = with_test(dataset, camera=["gate"] * 24)
    with pytest.raises(InputError, match=r"24 of 24 test queries .* own camera .* camera_free"):
        check(one_camera).raise_if_fatal()
    assert not check(one_camera, protocol="camera_free").fatal


def test_a_few_unmatched_queries_and_similar_ids_are_warnings(dataset, check):
    report = check(with_test(dataset, vehicle=["009.0", *dataset.gallery.vehicle[1:]]))
    found = messages(report, fatal=False)
    assert not report.fatal
    assert found["unmatched_queries"].startswith("1 of 24 test queries")
    assert "'009' and '009.0'" in found["similar_ids"]


def test_validation_vehicles_need_matches_too(dataset, check):
    report = check(replace(dataset, train=dataset.train[6:], val=dataset.train[:2]))
    assert "2 of 2 validation queries" in messages(report, fatal=True)["unmatched_queries"]


def test_an_empty_test_set_is_fatal(dataset, check):
    with pytest.raises(InputError, match="0 queries and 24 gallery images"):
        check(replace(dataset, query=dataset.query[:0])).raise_if_fatal()


def test_only_training_needs_a_batch(dataset, check):
    one_vehicle = replace(dataset, train=dataset.train[:6])
    assert messages(check(one_vehicle), fatal=True).keys() == {"batch"}
    assert check(replace(dataset, train=dataset.train[:0]), training=False).problems == []


def test_without_viewpoints_the_report_says_where_to_get_them(tmp_path, check):
    config = write_veri(tmp_path).model_copy(update={"viewpoints": None})
    found = messages(check(read_dataset(config)), fatal=False)["viewpoints"]
    assert found.startswith("48 of 48 training images have no viewpoint")
    assert "csyizhou/Vehicle-Re-ID" in found


def test_scoring_needs_only_the_test_images(dataset, check):
    Path(dataset.train.path[0]).unlink()
    assert check(dataset, training=False).problems == []
    Path(dataset.gallery.path[0]).unlink()
    found = messages(check(dataset, training=False), fatal=True)
    assert found["missing_images"].startswith("Missing or unreadable images (1):")
