from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from tests import trees
from tests.trees import GALLERY, QUERY, TEST, TRAIN, TREES, veri_name, write_lines, write_struct
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.errors import InputError
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS


@pytest.fixture
def veri(tmp_path):
    return trees.write_veri(tmp_path)


def views(records):
    return [VIEWPOINTS[code] if code != UNKNOWN else None for code in records.viewpoint]


def read_with(config, **changes):
    return read_dataset(config.model_copy(update=changes))


@pytest.mark.parametrize(
    ("name", "query", "gallery"),
    [
        ("veri", QUERY, TEST),
        ("veriwild", QUERY, GALLERY),
        ("vric", QUERY, GALLERY),
        ("csv", TEST, TEST),
    ],
)
def test_every_image_has_its_own_labels(tmp_path, name, query, gallery):
    dataset = read_dataset(TREES[name](tmp_path))
    assert dataset.protocol == "image_to_image"
    for records, shots in [
        (dataset.train, TRAIN),
        (dataset.query, query),
        (dataset.gallery, gallery),
    ]:
        assert [int(vehicle) for vehicle in records.vehicle] == [shot.vehicle for shot in shots]
        assert [int(camera[-1]) for camera in records.camera] == [shot.camera for shot in shots]
        assert views(records) == [shot.viewpoint for shot in shots]
        assert all(Path(path).is_file() for path in records.path)


def test_veri_has_attributes_times_tracks_and_roads(veri):
    dataset = read_dataset(veri)
    for records, shots in [(dataset.train, TRAIN), (dataset.query, QUERY)]:
        assert records.color.tolist() == [str(shot.color) for shot in shots]
        assert records.type.tolist() == [str(shot.type) for shot in shots]
        assert records.time.tolist() == [5 * shot.number for shot in shots]
    assert dataset.gallery.track[:3].tolist() == [*2 * ["0009_c001_t0090"], "0009_c002_t0092"]
    assert dataset.roads.cameras == ("c003", "c001", "c002")
    assert dataset.roads.distances.tolist() == [[0, 100, 300], [100, 0, 200], [300, 200, 0]]


def test_veri_keeps_images_that_its_annotations_leave_out(veri, caplog):
    TRAIN[0].save(veri.root / "image_train" / "0000_c001_00000001_0.jpg")
    (veri.root / "image_train" / "Thumbs.db").touch()
    (veri.root / "test_label.xml").unlink()
    write_lines(veri.root / "camera_Dist.txt", ["1 2"])
    dataset = read_dataset(veri)
    assert len(dataset.train) == len(TRAIN) + 1
    assert (dataset.train.color[0], dataset.train.viewpoint[0]) == ("", UNKNOWN)
    assert (set(dataset.gallery.color), dataset.roads) == ({""}, None)
    assert "test_label.xml is missing" in caplog.text
    assert "camera_Dist.txt" in caplog.text


def test_a_lost_veri_image_does_not_shrink_the_gallery(veri):
    (veri.root / "image_test" / veri_name(TEST[1])).unlink()
    assert len(read_dataset(veri).gallery) == len(TEST)


@pytest.mark.parametrize(
    ("name", "file", "text", "message"),
    [
        ("veri", "train_label.xml", "<Items>\n<Item", "broken XML.*line 2"),
        ("veri", "train_label.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        ("veri", "image_test/photo.jpg", "", "not named like"),
        ("veri", "viewpoints/test_vp.mat", "<html>", "not a MATLAB file"),
        ("vehicleid", "train_test_split/train_list.txt", "1 1\n2", "line 2: expected 'image veh"),
        ("veriwild", "train_test_split/test_3000.txt", "9/9", "line 1: 9/9 is not in vehicle_info"),
        ("vric", "vric_probe.txt", "\na.jpg 1", "line 2: expected 'image vehicle camera'"),
        ("vric", "vric_probe.txt", f"a.jpg {1:0256} 1", "line 1: .* limit is 255"),
        ("veri", "train_label.xml", f'<Item colorID="{1:0256}"/>', "limit is 255"),
        ("vric", "viewpoints.csv", "path,viewpoint\nother.jpg,rear", "to no image"),
        ("vric", "viewpoints.csv", "path,viewpoint\na,rear\na,side", "line 3: a has another view"),
    ],
)
def test_bad_annotations_get_the_file_and_the_cause(tmp_path, name, file, text, message):
    config = TREES[name](tmp_path)
    write_lines(tmp_path / file, [text])
    with pytest.raises(InputError, match=f"{file}.*{message}"):
        read_dataset(config)


@pytest.mark.parametrize("name", ["veri", "vehicleid", "veriwild", "vric", "custom"])
def test_a_wrong_root_is_named(tmp_path, name):
    for root in (tmp_path, tmp_path / "absent", None):
        with pytest.raises(InputError, match=str(root or "dataset.root")):
            read_dataset(DatasetConfig(name=name, root=root))


def test_vehicleid_has_two_views_and_some_attributes(tmp_path):
    dataset = read_dataset(trees.write_vehicleid(tmp_path))
    assert dataset.protocol == "vehicleid"
    assert dataset.query.path.tolist() == [f"{tmp_path}/image/{s.number:07d}.jpg" for s in TEST]
    assert dataset.gallery.vehicle.tolist() == [str(shot.vehicle) for shot in TEST]
    assert views(dataset.train[:6]) == ["front", "front", "rear", "rear", "rear", None]
    assert dataset.train.color[:18:6].tolist() == ["", "3", "1"]
    assert dataset.train.model[:18:6].tolist() == ["", "1", "2"]


def test_the_test_size_picks_the_list(tmp_path):
    config = trees.write_vehicleid(tmp_path)
    write_lines(tmp_path / "train_test_split" / "test_list_1600.txt", ["0000090 9"])
    assert len(read_with(config, test_size=1600).gallery) == 1
    with pytest.raises(ValidationError, match="one of 800, 1600, 2400"):
        DatasetConfig(name="vehicleid", test_size=3000)
    with pytest.raises(ValidationError, match="left unset for veri"):
        DatasetConfig(name="veri", test_size=800)


def test_veriwild_reads_its_later_lists_and_its_attributes(tmp_path):
    config = trees.write_veriwild(tmp_path)
    (tmp_path / "train_test_split" / "train_list.txt").unlink()
    lines = ["00002/000020.jpg 0 1", "00002/000023.jpg 0 2"]
    write_lines(tmp_path / "train_test_split" / "train_list_start0.txt", lines)
    train = read_dataset(config).train
    assert train.path[1] == f"{tmp_path}/images/00002/000023.jpg"
    assert train.vehicle.tolist() == ["00002", "00002"]
    assert (train.model[0], train.type[0], train.color[0]) == ("make 2", "type 1", "color 3")
    assert np.diff(train.time) == 3


def test_veriwild_needs_no_header_and_no_folder_of_lists(tmp_path):
    config = trees.write_veriwild(tmp_path)
    expected = read_dataset(config).train
    for file in (tmp_path / "train_test_split").iterdir():
        lines = file.read_text().splitlines()
        write_lines(tmp_path / file.name, lines[file.name == "vehicle_info.txt" :])
        file.unlink()
    np.testing.assert_equal(read_dataset(config).train.columns(), expected.columns())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb2312"])
def test_veri_xml_in_any_encoding(veri, encoding):
    file = veri.root / "train_label.xml"
    file.write_text(file.read_text().replace('colorID="2"', 'colorID="红色"'), encoding=encoding)
    assert read_dataset(veri).train.color[0] == "红色"


def test_vami_labels_follow_an_image_to_another_vehicle(veri):
    first, second = veri_name(TRAIN[0]), veri_name(TRAIN[1])
    codes = {"0777" + first[4:]: 1, second: 2, "0777" + second[4:]: 4}
    file = write_struct(veri.viewpoints / "veri_train_id_tp_cl_vp.mat", "train_label", codes)
    dataset = read_with(veri, viewpoints=file)
    assert views(dataset.train[:3]) == ["rear", "side", None]
    assert views(dataset.query) == [shot.viewpoint for shot in QUERY]  # from the file beside it


def test_nameless_labels_must_fit_the_images(veri):
    TEST[0].save(veri.root / "image_test" / "0000_c001_00000001_0.jpg")
    with pytest.raises(InputError, match=r"test_vp\.mat has 24 labels .* 25 images"):
        read_dataset(veri)


def test_keypoint_orientations_fold_into_viewpoints(veri):
    def lines(shots):
        return [f"VeRi/x/{veri_name(s)}{' -1' * 40} {code}" for code, s in enumerate(shots[:8])]

    folder = veri.root / "keypoints"
    write_lines(folder / "keypoint_train.txt", lines(TRAIN))
    write_lines(folder / "keypoint_test.txt", [*lines(TEST), *lines(TEST), "VeRi/x/other.jpg 0"])
    dataset = read_with(veri, viewpoints=folder)
    expected = ["front", "rear", *2 * ["side", "front_side", "rear_side"], None]
    assert views(dataset.train[:9]) == views(dataset.gallery[:9]) == expected
    assert views(dataset.query[:2]) == ["front", "front_side"]


def test_label_sets_are_never_mixed(veri):
    file = write_lines(veri.viewpoints / "keypoint_train.txt", [f"{veri_name(TRAIN[0])} 1"])
    with pytest.raises(InputError, match="both public label sets"):
        read_dataset(veri)
    dataset = read_with(veri, viewpoints=file)
    assert (views(dataset.train[:2]), set(views(dataset.gallery))) == (["rear", None], {None})


def test_labels_for_another_dataset_say_where_to_get_the_right_ones(veri, tmp_path):
    with pytest.raises(InputError, match=r"(?s)no known labels for vehicleid.*csyizhou"):
        read_with(trees.write_vehicleid(tmp_path / "other"), viewpoints=veri.viewpoints)


def test_a_viewpoint_table_overrides_only_the_rows_that_it_labels(tmp_path):
    config = trees.write_csv(tmp_path / "data")
    (link := tmp_path / "link").symlink_to(config.root)
    rows = ["path,viewpoint,source", f"{link}/images/10.jpg,rear,model", "data/images/11.jpg,,"]
    train = read_with(config, viewpoints=write_lines(tmp_path / "views.csv", rows)).train
    assert views(train[:3]) == ["rear", "front_side", "side"]
