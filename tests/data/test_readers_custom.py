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
cars/b.jpg,8,yard,rear_side,,,val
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
    "Windows-1252": TABLE.encode("cp1252"),
    "UTF-16": TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac line ends": TABLE.replace("\n", "\r"),
    "joined files": TABLE.replace("cars/c", TABLE.splitlines()[0] + "\ncars/c"),
    "notes": each_line(lambda line: f'"a dent,\nsee x.jpg, 5"" long",{line},5" long'),
    "other tools' names": TABLE.replace(
        "path,vehicle_id,camera,viewpoint,color,time,split",
        "img_path,pid,camid,viewpoint,colour,timestamp,subset",
    ),
    "an id for each row": each_line(lambda line: f"{line[5] if '/' in line else 'id'},{line}"),
    "decomposed accents": unicodedata.normalize("NFD", TABLE),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form, caplog):
    dataset = read(tmp_path, SAVED_AS[form])
    train, val, query, gallery = dataset.train, dataset.val, dataset.query, dataset.gallery
    assert train.path.tolist() == [str(tmp_path / "cars" / "a.jpg")]
    assert [*train.vehicle, *val.vehicle] == ["007", "8"]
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
        ("Bild,Auto\na.jpg,1\n", "no header row has the columns path and vehicle_id.*Bild,Auto"),
        ("path,id,label\na.jpg,1,2\n", "more than one vehicle_id column .'id' and 'label'"),
        (b"PK\x03\x04\x14\x00", "is a workbook"),
        (TABLE.replace("camera", "camrea"), "line 1: column 'camrea' may be the camera"),
        (TABLE.replace("camera", "Cam location"), "add an empty column named camera"),
        (TABLE.replace("dark blue", '"').replace(",red,3", ',",3'), 'line 2: a " .* up to line 4'),
        (TABLE.replace("yard", 256 * "y"), "line 3: camera .* 256 characters, .* limit is 255"),
        (TABLE.replace("b.jpg", 100_000 * "b"), "line 3: path .* limit is 1,024"),
        (TABLE.replace("b.jpg", 200_000 * "b"), "line 3: a cell is longer than the limit"),
        (TABLE.replace("color", "Camera"), "line 1: there is more than one camera column"),
        (TABLE.replace(",8,", ",,"), "line 3: vehicle_id is empty"),
        (TABLE.replace(",side,", ",top,"), "line 5: viewpoint is 'top', but must be one of front"),
        (TABLE.replace(",val", ","), "line 3: split is '', but must be one of train"),
        (TABLE.replace("dark blue", "dark,blue"), "line 2: 8 cells under 7 headers"),
        (TABLE.replace("dark blue", '"dark blue'), "line 2: broken quoting"),
        (TABLE.replace("cars/b", "C:\\cars\\b"), "line 3: .* is on a Windows drive"),
        (TABLE.replace("b.jpg", "b\0.jpg"), "line 3: path .* holds a null character"),
        (TABLE.replace("b.jpg", "a.jpg"), "line 3: .*a.jpg is listed already .*line 2"),
        (TABLE + "cars/e.jpg,Citroën,,,,,gallery", "line 7: .*e.jpg is listed .*line 6"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_bad_tables_get_the_file_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"labels.csv.*{message}"):
        read(tmp_path, text)


def test_a_file_may_be_listed_as_query_and_as_gallery(tmp_path):
    dataset = read(tmp_path, TABLE.replace("d.jpg", "c.jpg"))
    assert dataset.query.path.tolist() == dataset.gallery.path.tolist()


@pytest.mark.parametrize(
    ("header", "column", "expected"),
    [
        *((name, "camera", "gate") for name in ("cam", "Camera ID", "cam_no", "camera_name")),
        *((name, "track", "gate") for name in ("track_id", "Tracklet", "tracker_id")),
        ("camera_angle", "camera", ""),
        ("truck", "track", ""),
    ],
)
def test_the_usual_names_of_a_column(tmp_path, header, column, expected):
    train = read(tmp_path, TABLE.replace("camera", header)).train
    assert getattr(train, column).tolist() == [expected]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["é", "São Paulo", "größe", "Škoda", "€5", "ÖÄÜ-ÖÄ 1", "n°1 ½"])
def test_short_tables_are_decoded_rightly(tmp_path, name, encoding):
    for rows in (1, 2, 3, 50):
        text = "path,id,split\n" + "".join(f"{row}.jpg,{name},train\n" for row in range(rows))
        assert set(read(tmp_path, text.encode(encoding)).train.vehicle) == {name}


def test_paths_are_absolute_or_start_from_the_table(tmp_path):
    on_disk = tmp_path / unicodedata.normalize("NFD", "é.jpg")
    on_disk.touch()
    rows = ["path,vehicle_id,split", "../é.jpg,1,train", f"{tmp_path}/b.jpg,1,train"]
    file = write_lines(tmp_path / "lists" / "cars.txt", rows)
    first, second = read_dataset(DatasetConfig(name="custom", root=file)).train.path
    assert on_disk.samefile(first)
    assert second == str(tmp_path / "b.jpg")


@pytest.mark.parametrize("column", ["camera", "track"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "1.0", "01", "1,0", "1.000000e+00", "10", "1.1"], [*"11111", "10", "1.1"]),
        (["gate 2", "Gate_02", "GATE-2", "gate 20"], [*3 * ["gate 2"], "gate 20"]),
        (["2", "", "NA", "nan", "#N/A", "-1", "unknown"], ["2", *6 * [""]]),
        (["eu", "na", ""], ["eu", "na", ""]),
    ],
)
def test_spellings_of_cameras_and_tracks(tmp_path, column, cells, expected):
    assert read_column(tmp_path, column, cells).tolist() == expected


def read_ids(folder, **splits):
    rows = [(name, split) for split, ids in splits.items() for name in ids]
    lines = (f"{row}.jpg;{name};{split}\n" for row, (name, split) in enumerate(rows))
    return read(folder, "path;vehicle_id;split\n" + "".join(lines))


def test_ids_are_text_but_survive_a_float_column(tmp_path):
    train = read_ids(tmp_path, train=["007", "7", "12", "12.0", "1.2e+01", "1E5", "NULL"]).train
    assert train.vehicle.tolist() == ["007", "7", "12", "12", "12", "1E5", "NULL"]


def test_junk_ids_are_no_vehicle(tmp_path, caplog):
    dataset = read_ids(tmp_path, train=["-1", "1", "-2"], test=["-1.0", "3", "Unknown", "-001"])
    assert (dataset.train.vehicle.tolist(), dataset.query.vehicle.tolist()) == (["1", "-2"], ["3"])
    assert "Leaving out 4 image(s)" in caplog.text


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ({"train": ["0001"], "test": ["1"]}, "line 3: the ids '1' and '0001' .*line 2"),
        ({"train": ["AB-123"], "val": ["ab 123"]}, "may be one vehicle"),
        ({"train": ["1,340"], "test": ["1340.0"]}, "may be one vehicle"),
        ({"query": ["car_01"], "gallery": ["car_1"]}, "may be one vehicle"),
        ({"test": ["01", "02", "03", "1", "2", "3"]}, "may be one vehicle"),
        ({"test": ["1", "1.23E+11"]}, "line 3: .* its digits are lost"),
        ({"test": ["1,23457E+11"]}, "its digits are lost"),
        ({"test": ["#VALUE!"]}, "a spreadsheet error"),
        ({"test": ["-1"]}, "every id stands for no vehicle"),
    ],
)
def test_doubtful_ids_are_refused(tmp_path, splits, message):
    with pytest.raises(InputError, match=message):
        read_ids(tmp_path, **splits)


def test_a_drawn_split_keeps_lookalike_ids_together(tmp_path):
    text = "path,id\n" + "".join(f"{name}.jpg,{name}\n" for name in ["007", *range(8)])
    tested = [set(read(tmp_path, text, seed=seed).gallery.vehicle) for seed in range(20)]
    assert {len(ids & {"7", "007"}) for ids in tested} == {0, 2}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("partition", ["train", "val", "test"], ["a", "b", "c", "c"]),
        ("Menge", ["Training", "probe", "gallery"], ["a", "", "b", "c"]),
        ("split,set", [",train", ",train", ",test"], ["ab", "", "c", "c"]),
        ("is_train", ["1", "0", "1"], ["ac", "", "b", "b"]),
        ("is_query,is_gallery", [",", "TRUE,FALSE", "true,true"], ["a", "", "bc", "c"]),
        (
            "split,is_query,is_gallery",
            ["train,,", "validation,1.0,0.0", "validation,0.0,1.0"],
            ["a", "", "b", "c"],
        ),
        ("split,is_query", ["val,False", "test,True", "test,False"], ["", "a", "b", "c"]),
        ("split,query", ["train,red car", "test,bus", "test,van"], ["a", "", "bc", "bc"]),
    ],
)
def test_other_ways_to_give_the_split(tmp_path, header, cells, expected):
    rows = (f"{name}.jpg,{name},{cell}\n" for name, cell in zip("abc", cells, strict=True))
    dataset = read(tmp_path, f"path,label,{header}\n" + "".join(rows))
    splits = dataset.train, dataset.val, dataset.query, dataset.gallery
    assert ["".join(records.vehicle) for records in splits] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("partition\na.jpg,1,2", "partition is '2', but must be one of train"),
        ("split,is_query,is_gallery\na.jpg,1,test,no,no", "neither a query nor in the gallery"),
    ],
)
def test_an_unclear_split_is_not_ignored(tmp_path, text, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read(tmp_path, f"path,id,{text}")


@pytest.mark.parametrize(
    ("names", "cameras"),
    [(["1_c1_0", "1_c002s1_0"], ["c1", "c002"]), (["frame1_c0", "frame2_c0"], ["", ""])],
)
def test_market_style_names_give_a_table_its_cameras(tmp_path, names, cameras):
    text = "path,id,split\n" + "".join(f"{name}.jpg,1,train\n" for name in names)
    assert read(tmp_path, text).train.camera.tolist() == cameras


def test_left_and_right_fold_into_five_viewpoints(tmp_path):
    found = read_column(
        tmp_path, "viewpoint", ["FRONT", "front left", "Right", "right_rear", "back"]
    )
    assert tuple(VIEWPOINTS[code] for code in found) == VIEWPOINTS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["30600", "12,5", "1e3", ""], [30600, 12.5, 1000, np.nan]),
        (["45365.34375", "45355,34376", ""], [MORNING, MORNING - 10 * DAY + 1, np.nan]),
        (["45365", "45365.125"], [45365, 45365.125]),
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
        (["1", "1.71E+12"], "is unclear"),
        (["45365.343750", "45365.123454"], "may be seconds, or a spreadsheet's count of days"),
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
