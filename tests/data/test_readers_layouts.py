"""Where `dataset=custom` finds its labels."""

from pathlib import Path

import pytest

from tests.trees import write_lines
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.errors import InputError

TRAIN = [(vehicle, camera) for vehicle in (1, 2, 3) for camera in (1, 2)]
QUERY = [(vehicle, 1) for vehicle in (4, 5, 6)]
GALLERY = [(vehicle, 2) for vehicle in (4, 5, 6)]
SHOTS = TRAIN + QUERY + GALLERY


def read(root, names=(), **settings):
    for name in names:
        write_lines(root / name, [])
    return read_dataset(DatasetConfig(name="custom", root=root, **settings))


def shots(records):
    pairs = zip(records.vehicle, records.camera, strict=True)
    return sorted((int(vehicle), int(camera[-1])) for vehicle, camera in pairs)


def placed(pattern, some_shots, split=""):
    return [pattern.format(s=split, v=vehicle, c=camera) for vehicle, camera in some_shots]


def test_each_folder_is_a_vehicle(tmp_path, caplog):
    names = ["c1/1.jpg", "c2/2.jpg", "c2/day 1/1.png", "test car/1.jpg"]
    test = read(tmp_path, [*names, "c2/Thumbs.db", "c1/._1.jpg", "a.jpg"], test_fraction=1).gallery
    assert test.path.tolist() == [str(tmp_path / name) for name in names]
    assert (test.vehicle.tolist(), set(test.camera)) == (["c1", "c2", "c2", "test car"], {""})
    assert "Skipping 1 image" in caplog.text


@pytest.mark.parametrize(
    "pattern",
    [
        "cam{c}/{v}/0.jpg",
        "c00{c}/{v}/0.jpg",
        "{v}/Camera {c}/0.jpg",
        "{v}/c{c}/0.jpg",
        "{v}/{v}_c{c}_0.jpg",
        "{v:04}_c{c}s1_000451_03.jpg",
        "cam{c}/{v}_c{c}.jpg",
        "unpacked/images/{v}_cam{c}.jpg",
    ],
)
def test_vehicles_and_cameras_from_names(tmp_path, pattern):
    assert shots(read(tmp_path, placed(pattern, SHOTS), test_fraction=1).gallery) == sorted(SHOTS)


@pytest.mark.parametrize(
    ("pattern", "folders"),
    [
        ("{s}/{v:04}_c{c}_0.jpg", ("bounding_box_train", "query", "bounding_box_test")),
        ("{s}/{v}_c00{c}_5.jpg", ("image_train", "image_query", "image_test")),
        ("{s}/{v}/cam{c}/0.jpg", ("Training", "probe", "gallery")),
        ("images/{s}/cam{c}/{v}/0.jpg", ("train", "query", "gallery")),
        ("cam{c}/{s}/{v}/0.jpg", ("trainSet", "query_set", "test_set")),
    ],
)
def test_folders_of_splits(tmp_path, pattern, folders):
    parts = zip((TRAIN, QUERY, GALLERY), folders, strict=True)
    dataset = read(tmp_path, [name for part in parts for name in placed(pattern, *part)])
    assert list(map(shots, (dataset.train, dataset.query, dataset.gallery))) == [
        TRAIN,
        QUERY,
        GALLERY,
    ]


def test_markets_junk_and_further_folders_are_left_out(tmp_path):
    names = ["train/1_c1_0.jpg", "test/2_c1_0.jpg", "test/-1_c1_0.jpg", "gt_bbox/2_c1_0.jpg"]
    dataset = read(tmp_path, names)
    assert (shots(dataset.train), shots(dataset.query)) == ([(1, 1)], [(2, 1)])


def test_a_split_may_be_made_of_links(tmp_path):
    read(tmp_path, placed("gallery/{v}/c{c}/0.jpg", SHOTS))
    (tmp_path / "query").symlink_to(tmp_path / "gallery")
    assert shots(read(tmp_path).query) == sorted(SHOTS)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["images/1.jpg", "images/2.jpg"], "neither labels.csv nor one folder of images"),
        (["cam1/1.jpg", "cam2/1.jpg"], "neither labels.csv"),
        (["training/1.jpg", "testing/1.jpg"], "neither labels.csv"),
        (["train/a/1.jpg", "train/b/1.jpg", "test/1.jpg"], r"test/1\.jpg: it is in no vehicle"),
        (["train/a/1.jpg", "rest/b/1.jpg"], "train looks like a split, but .*rest does not"),
        (placed("gate {c}/{v}/0.jpg", TRAIN), "unclear whether the 2 folders such as gate 1"),
        ([f"day {v % 2}/{v}/0.jpg" for v in range(10)], "or the 10 within them"),
        (placed("day {c}/{v}_c1_0.jpg", TRAIN), "folder says vehicle day 1, but the names"),
        (["1_c1_0.jpg", "2_c1_0.jpg", "photo.jpg"], r"photo\.jpg: not named VEHICLE_cCAMERA"),
        (["a/1.jpg", "b/1.jpg", "labels.xlsx"], r"labels\.xlsx is a workbook"),
        (["1.jpg", "Cars.ods"], r"Cars\.ods is a workbook"),
    ],
)
def test_other_folders_are_not_taken_for_vehicles(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, names)


def write_table(file, some_shots, pattern="{v}-{c}.jpg,{v},{c}"):
    write_lines(file, ["path,id,cam", *placed(pattern, some_shots)])


@pytest.mark.parametrize(
    "stems", [("train", "query", "gallery"), ("train_labels", "Query_Set", "Test_Set")]
)
def test_a_table_for_each_split(tmp_path, stems):
    for stem, some_shots in zip(stems, (TRAIN, QUERY, GALLERY), strict=True):
        write_table(tmp_path / f"{stem}.csv", some_shots)
    dataset = read(tmp_path)
    assert list(map(shots, (dataset.train, dataset.query, dataset.gallery))) == [
        TRAIN,
        QUERY,
        GALLERY,
    ]
    write_table(tmp_path / f"{stems[1]}.csv", [(1, 3)], "other.jpg,0{v},{c}")
    with pytest.raises(InputError, match=f"{stems[1]}.csv, line 2.*may be one vehicle"):
        read(tmp_path)


def test_the_only_table_is_read_whatever_its_name(tmp_path):
    write_table(tmp_path / "lists" / "df.CSV", SHOTS, "gate/{v}-{c}.jpg,{v},{c}")
    write_lines(tmp_path / "gate" / "1-1.jpg", [])
    test = read(tmp_path / "lists", ["viewpoints.csv"], test_fraction=1).gallery
    assert shots(test) == sorted(SHOTS)
    assert Path(test.path[0]) == tmp_path / "gate" / "1-1.jpg"  # found from the folder above
    write_table(tmp_path / "lists" / "old.csv", SHOTS)
    with pytest.raises(InputError, match=r"several tables .*df\.CSV, old\.csv"):
        read(tmp_path / "lists")


def test_cityflow_is_split_within_its_labelled_images(tmp_path):
    items = (
        f'<Item imageName="{number:06}.jpg" vehicleID="{vehicle:04}" cameraID="c00{camera}" />'
        for number, (vehicle, camera) in enumerate(SHOTS)
    )
    write_lines(tmp_path / "train_label.xml", ["<Items>", *items, "</Items>"])
    write_lines(tmp_path / "test_label.xml", ['<Item imageName="000001.jpg" cameraID="c001" />'])
    write_lines(tmp_path / "train_track.txt", ["000000.jpg "])
    dataset = read(tmp_path, ["image_test/000001.jpg", "train_label.csv"], test_fraction=0.5)
    assert sorted(shots(dataset.train) + shots(dataset.gallery)) == sorted(SHOTS)
    assert len(dataset.gallery) == len(SHOTS) / 2
    everything = read(tmp_path, test_fraction=1).gallery
    assert everything.path[0] == str(tmp_path / "image_train" / "000000.jpg")
    assert [bool(track) for track in everything.track[:2]] == [True, False]
