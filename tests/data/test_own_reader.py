import sys
from datetime import UTC, datetime

import pytest

from vehreid.cli.dataset_options import DatasetOptions
from vehreid.config import parse
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.errors import InputError

MODULE = """
from datetime import datetime
from pathlib import Path


def read(root: Path, cars: int = 2):
    for car in range(cars):
        row = {"path": Path(f"{root.name} {car}.jpg"), "vehicle_id": car, "split": "train"}
        yield row | ({"camid": 1, "time": datetime(2024, 3, 14)} if car else {"camid": None})


def given(rows):
    return rows
"""


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    (tmp_path / "fleet.py").write_text(MODULE)
    (tmp_path / "cars").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("fleet", None)


def configured(target, **arguments):
    return parse(DatasetConfig, {"root": "cars", "reader": {"_target_": target, **arguments}})


def test_its_rows_are_read_as_a_table_is(tmp_path):
    train = read_dataset(configured("fleet.read", cars=3)).train
    assert train.path.tolist() == [str(tmp_path / "cars" / f"cars {car}.jpg") for car in range(3)]
    assert (train.vehicle.tolist(), train.camera.tolist()) == (["0", "1", "2"], ["", "1", "1"])
    assert train.time[1] == datetime(2024, 3, 14, tzinfo=UTC).timestamp()


def test_commands_take_a_reader(tmp_path):
    options = DatasetOptions(root=tmp_path, reader="fleet.read", reader_arg=["cars=1"])
    assert len(options.open().train) == 1


@pytest.mark.parametrize(
    ("target", "arguments", "message"),
    [
        ("fleet.read", {"car": 3}, "dataset.reader.car: .* Did you mean cars"),
        ("fleet.read", {"cars": "many"}, "dataset.reader.cars=many"),
        ("fleet.reed", {}, "fleet.reed is neither installed nor in"),
        ("fleet.given", {"rows": []}, "returned no rows"),
        ("fleet.given", {"rows": None}, "one dictionary for each image.* but gave None"),
        ("fleet.given", {"rows": [{"path": "a.jpg"}]}, r"gave the keys \['path'\]"),
        ("fleet.given", {"rows": 2 * [{"path": "a.jpg", "id": 1}]}, "row 2: .* listed already"),
    ],
)
def test_mistakes_are_named(target, arguments, message):
    with pytest.raises(InputError, match=message):
        read_dataset(configured(target, **arguments))


def test_a_reader_is_never_ignored():
    with pytest.raises(InputError, match="needs dataset=custom, not synthetic"):
        parse(DatasetConfig, {"name": "synthetic", "reader": {"_target_": "fleet.read"}})


def test_saved_settings_name_a_reader_only_if_there_is_one():
    config = configured("fleet.read", cars=3)
    assert parse(DatasetConfig, config.model_dump(mode="json")) == config
    assert "reader" not in DatasetConfig().model_dump()
