import unicodedata
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.trees import write_folders, write_lines
from vehreid.data.readers import DatasetConfig, hold_out, read_dataset
from vehreid.errors import InputError
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS

TABLE = """\
path,vehicle_id,camera,viewpoint,color,time,split
cars/a.jpg,007,gate,front,dark blue,1.5,train
cars/b.jpg,7,yard,rear_side,,,val
cars/c.jpg,NA,gate,,red,3,query
cars/d.jpg,NA,yard,side,red,4,gallery
cars/e.jpg,Citroën,gate,front_side,red,5,test
"""
MORNING = datetime(2024, 3, 14, 8, 15, tzinfo=UTC).timestamp()
DAY = 86_400


def read(folder, text, **settings):
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_dataset(DatasetConfig(name="custom", root=folder, **settings))


def read_column(folder, name, cells):
    rows = [f"{row}.jpg;1;train;{cell}\n" for row, cell in enumerate(cells)]
    return getattr(read(folder, f"path;vehicle_id;split;{name}\n" + "".join(rows)).train, name)


def each_line(change):
    return "".join(f"{change(line)}\n" for line in TABLE.splitlines())


SAVED_AS = {
    "plain": TABLE,
    "semicolons": "sep=;\n" + TABLE.replace(",", ";").replace("1.5", "1,5"),
    "tabs": TABLE.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "title and empty rows": "Our cars; March\n\n" + TABLE.replace("val\n", "val\n,,,,,,\n\n"),
    "index column": each_line(lambda line: f"{'' if line.startswith('path') else 0},{line}"),
    "quotes and spaces": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "headers": TABLE.replace("path,vehicle_id,camera", " Path ,Vehicle ID,CAMERA"),
    "words": TABLE.replace("rear_side", "Left-Rear")
    .replace("train", "Training")
    .replace("dark blue", "Dark  Blue."),
    "blanks": TABLE.replace("gate,,", "gate,N/A,").replace(",,,val", ",NA,NaN,val"),
    "Windows paths": TABLE.replace("cars/", ".\\cars\\"),
    "decomposed accents": unicodedata.normalize("NFD", TABLE),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form, caplog):
    dataset = read(tmp_path, SAVED_AS[form])
    train, val, query, gallery = dataset.train, dataset.val, dataset.query, dataset.gallery
    assert train.path.tolist() == [str(tmp_path / "cars" / "a.jpg")]
    assert [*train.vehicle, *val.vehicle] == ["007", "7"]
    assert query.vehicle.tolist() == gallery.vehicle.tolist() == ["NA", "Citroën"]
    assert gallery.camera.tolist() == ["yard", "gate"]
    assert [*train.color, *val.color, *train.type] == ["dark blue", "", ""]
    assert [*train.viewpoint, *val.viewpoint, *query.viewpoint] == [0, 3, UNKNOWN, 1]
    np.testing.assert_array_equal([*train.time, *val.time], [1.5, np.nan])
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("path,vehicle_id\n", "line 1: there are no rows"),
        ("file,id\na.jpg,1\n", "no header row has the columns path and vehicle_id.*file,id"),
        (TABLE.replace("color", "Camera"), "line 1: there is more than one camera column"),
        (TABLE.replace(",7,", ",,"), "line 3: vehicle_id is empty"),
        (TABLE.replace(",side,", ",top,"), "line 5: viewpoint is 'top', but must be one of front"),
        (TABLE.replace(",val", ","), "line 3: split is '', but must be one of train"),
        (TABLE.replace("dark blue", "dark,blue"), "line 2: 8 cells under 7 headers"),
        (TABLE.replace("dark blue", '"dark blue'), "line 2: broken quoting"),
        (TABLE.replace("cars/b", "C:\\cars\\b"), "line 3: .* is on a Windows drive"),
        (TABLE.replace("b.jpg", "b\0.jpg"), "line 3: path .* holds a null character"),
        (TABLE.replace("b.jpg", "a.jpg"), "line 3: cars/a.jpg is already on line 2"),
        (TABLE + "cars/e.jpg,Citroën,,,,,gallery", "line 7: cars/e.jpg is already on line 6"),
        (TABLE.encode("cp1252"), "line 6: not UTF-8 text"),
        (TABLE.encode("utf-16"), "line 1: not UTF-8 text"),
    ],
)
def test_bad_tables_get_the_file_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"labels.csv.*{message}"):
        read(tmp_path, text)


def test_a_file_may_be_listed_as_query_and_as_gallery(tmp_path):
    dataset = read(tmp_path, TABLE.replace("d.jpg", "c.jpg"))
    assert dataset.query.path.tolist() == dataset.gallery.path.tolist()


@pytest.mark.parametrize("header", ["cam", "Camera ID", "camra"])
def test_a_nearly_right_header_is_pointed_out(tmp_path, header, caplog):
    assert read(tmp_path, TABLE.replace("camera", header)).train.camera.tolist() == [""]
    assert "to use it, name it camera" in caplog.text


def test_paths_are_absolute_or_start_from_the_table(tmp_path):
    on_disk = tmp_path / unicodedata.normalize("NFD", "é.jpg")
    on_disk.touch()
    rows = ["path,vehicle_id,split", "../é.jpg,1,train", f"{tmp_path}/b.jpg,1,train"]
    file = write_lines(tmp_path / "lists" / "cars.txt", rows)
    first, second = read_dataset(DatasetConfig(name="custom", root=file)).train.path
    assert on_disk.samefile(first)
    assert second == str(tmp_path / "b.jpg")


def test_a_camera_may_be_named_na(tmp_path):
    assert read_column(tmp_path, "camera", ["NA", ""]).tolist() == ["na", ""]


def test_left_and_right_fold_into_five_viewpoints(tmp_path):
    found = read_column(
        tmp_path, "viewpoint", ["FRONT", "front left", "Right", "right_rear", "back"]
    )
    assert tuple(VIEWPOINTS[code] for code in found) == VIEWPOINTS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["30600", "12,5", "1e3", ""], [30600, 12.5, 1000, np.nan]),
        (["2024-03-14 08:15", "2024/3/14 8:15 AM", "14 March 2024, 08:15"], [MORNING] * 3),
        (["2024:03:14 08:15:00", "20240314081500", "20240314T081500"], [MORNING] * 3),
        (["2024-03-14T08:15:00Z", "2024-03-14 10:15+02:00", "3/14/2024 8:15 UTC"], [MORNING] * 3),
        (["04.03.2024 08:15", "14.03.2024 08:15"], [MORNING - 10 * DAY, MORNING]),
        (["03/04/2024 08:15", "03/14/2024 08:15"], [MORNING - 10 * DAY, MORNING]),
        (["2024/03/04 08:15", "14/03/2024 08:15"], [MORNING - 10 * DAY, MORNING]),
    ],
)
def test_spellings_of_times(tmp_path, cells, expected):
    np.testing.assert_array_equal(read_column(tmp_path, "time", cells), expected)


def test_times_of_day_differ_by_seconds(tmp_path):
    assert np.diff(read_column(tmp_path, "time", ["8:15:00", "1:15:30 pm"])) == 5 * 3600 + 30


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-03-14", "01/02/2024"], "may have the day or the month first"),
        (["14/03/2024", "03/14/2024"], "orders day and month unlike"),
        (["2024-03-14", "14/03/24"], "does not say which is the year"),
        (["1", "1,234"], "is unclear"),
        (["1", "12 km"], "is unclear"),
        (["1", "inf"], "is unclear"),
        (["2024-03-14", "2024-03-14 08:15 CST"], "is unclear"),
        (["2024-03-14", "2024-02-31"], "is unclear"),
        (["2024-03-14", "17"], "is a number, but the first time is a date"),
        (["2024-03-14", "2024-03-14 08:15Z"], "is a date with a time zone"),
    ],
)
def test_doubtful_times_are_never_guessed(tmp_path, cells, message):
    with pytest.raises(InputError, match=f"line 3: time .* {message}"):
        read_column(tmp_path, "time", cells)


def test_a_drawn_split_depends_on_the_seed_alone(tmp_path):
    rows = [f"{number}.jpg,{number % 20}\n" for number in range(60)]
    dataset = read(tmp_path, "path,vehicle_id\n" + "".join(rows))
    drawn = set(dataset.gallery.vehicle.tolist())
    assert drawn == {"15", "7", "17", "4", "13"}  # the same in every process
    assert (len(dataset.train), len(dataset.query)) == (45, 15)
    assert drawn.isdisjoint(dataset.train.vehicle)
    backwards = "path,vehicle_id\n" + "".join(reversed(rows))
    assert set(read(tmp_path, backwards).gallery.vehicle) == drawn
    assert set(read(tmp_path, backwards, seed=1).gallery.vehicle) != drawn


def test_hold_out_moves_whole_vehicles(tmp_path):
    dataset = read_dataset(write_folders(tmp_path))
    held = hold_out(dataset, 3 / 8, seed=0)
    assert (len(held.train), len(held.val), len(held.gallery)) == (30, 18, 24)
    assert set(held.train.vehicle).isdisjoint(held.val.vehicle)
    assert len(hold_out(held, 0, seed=0).val) == 18
    assert len(hold_out(held, 0.01, seed=0).val) == 18 + 12  # at least two vehicles
    with pytest.raises(InputError, match="no vehicle to train on"):
        hold_out(dataset, 0.99, seed=0)


def test_each_folder_is_a_vehicle(tmp_path, caplog):
    for name in ["b/2.jpg", "b/day 1/1.png", "b/Thumbs.db", "a/1.jpg", "a/._1.jpg", "loose.jpg"]:
        write_lines(tmp_path / name, [])
    test = read_dataset(DatasetConfig(name="custom", root=tmp_path, test_fraction=1)).gallery
    assert test.path.tolist() == [
        str(tmp_path / n) for n in ("a/1.jpg", "b/2.jpg", "b/day 1/1.png")
    ]
    assert test.vehicle.tolist() == ["a", "b", "b"]
    assert "Skipping 1 image" in caplog.text


def test_a_table_beside_the_folders_is_pointed_out(tmp_path, caplog):
    for name in ["gate/1.jpg", "yard/1.jpg", "Cars.CSV"]:
        write_lines(tmp_path / name, [])
    read_dataset(DatasetConfig(name="custom", root=tmp_path))
    assert "Cars.CSV instead, name it labels.csv" in caplog.text


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["images/1.jpg", "images/2.jpg"], "neither labels.csv nor one folder of images"),
        (["train/a/1.jpg", "test/b/1.jpg"], "looks like a split"),
    ],
)
def test_other_folders_are_not_taken_for_vehicles(tmp_path, names, message):
    for name in names:
        write_lines(tmp_path / name, [])
    with pytest.raises(InputError, match=message):
        read_dataset(DatasetConfig(name="custom", root=tmp_path))
