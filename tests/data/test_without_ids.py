"""Training rows need no vehicle id."""

import numpy as np
import pytest

from tests.photos import photo, saved
from vehreid.checks import check_dataset
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.data.records import Records
from vehreid.data.sampling import BatchShape, epoch_batches
from vehreid.data.sightings import Sightings
from vehreid.errors import InputError


def read(folder, header, rows, training_ids=True, **settings):
    lines = [f"{number}.png,{row}" for number, row in enumerate(rows)]
    for number in range(len(rows)):
        saved(photo(number), folder / f"{number}.png")
    (folder / "labels.csv").write_text("\n".join([f"path,{header}", *lines]))
    return read_dataset(DatasetConfig(root=folder, **settings), training_ids=training_ids)


@pytest.mark.parametrize(
    "ids", [("", "", ""), ("1", "1", "2"), ("-1", "", "007"), ("7", "8", "1.2E+11")]
)
def test_ids_that_are_not_read_change_nothing(tmp_path, ids):
    held_out = ["7,a,test", "-1,a,test", "7,b,test"]
    rows = [f"{each},a,train" for each in ids] + held_out
    dataset = read(tmp_path, "vehicle_id,camera,split", rows, training_ids=False)
    assert dataset.train.vehicle.tolist() == [""] * 3
    assert dataset.query.path.tolist() == [str(tmp_path / name) for name in ("3.png", "5.png")]
    assert dataset.gallery.vehicle.tolist() == ["7", "7"]


@pytest.mark.parametrize(
    ("header", "rows", "training_ids"),
    [
        ("camera", "abab", True),
        ("vehicle_id,camera", [",a", ",b"] * 2, True),
        ("vehicle_id,camera", ["1,a", "1,b", "2,a", "2,b"], False),
    ],
)
def test_a_table_with_no_split_trains_on_all_rows(tmp_path, header, rows, training_ids):
    dataset = read(tmp_path, header, rows, training_ids)
    assert dataset.train.camera.tolist() == list("abab")
    assert dataset.lacks_test_set
    report = check_dataset(dataset, tmp_path / "cache", decode_images=True)
    assert [(problem.kind, problem.fatal) for problem in report.problems] == [("ids", False)]
    assert report.counts["train"] == (4, 0)


def test_what_still_needs_ids(tmp_path):
    with pytest.raises(InputError, match="line 3: vehicle_id is empty"):
        read(tmp_path, "camera,split", ["a,train", "a,test"])
    with pytest.raises(InputError, match=r"val_fraction=0\.5 draws vehicles by their ids"):
        read(tmp_path, "camera", "abab", val_fraction=0.5)
    with pytest.raises(InputError, match="without ids needs path and camera"):
        read(tmp_path, "time", "12")


def test_a_track_on_both_sides_of_the_split_is_a_leak(tmp_path):
    rows = [",a,1,train", ",a,2,train", "7,a,2,test", "7,b,1,test"]
    dataset = read(tmp_path, "vehicle_id,camera,track,split", rows)
    report = check_dataset(dataset, tmp_path / "cache", decode_images=False)
    with pytest.raises(InputError, match=r"\(1\):\n  track 2 of camera a$"):
        report.raise_if_fatal()


def test_a_track_belongs_to_one_camera():
    labels = {"camera": ["b", "b", "a", "a", "a", ""], "track": ["1", "1", "1", "", "", "1"]}
    sightings = Sightings.of(Records.from_columns(list("uvwxyz"), [""] * 6, **labels))
    assert sightings.camera.tolist() == [1, 1, 0, 0, 0, -1]
    assert sightings.track[0] == sightings.track[1]
    assert sorted(sightings.track[1:]) == list(range(5))


def test_too_few_groups_still_fill_a_batch():
    groups = np.repeat([0, 1], 8)
    batches = epoch_batches(groups, BatchShape(8, 2), np.random.default_rng(0))
    assert groups[batches].sum(axis=1).tolist() == [4, 4]
