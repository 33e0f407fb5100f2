"""VehicleID, as released."""

import logging
from pathlib import Path

from vehreid.data.readers.text import read_fields
from vehreid.data.records import Dataset, Records

log = logging.getLogger(__name__)


def read_vehicleid(root: Path, test_size: int) -> Dataset:
    attributes = {name: _read_attribute(root, name) for name in ("color", "model")}
    train = _read_list(root, "train_list.txt", attributes)
    # The protocol draws each gallery from the test list, and the rest of it are the queries.
    test = _read_list(root, f"test_list_{test_size}.txt", attributes)
    return Dataset(
        name="vehicleid", train=train, val=train[:0], query=test, gallery=test, protocol="vehicleid"
    )


def _read_list(root: Path, name: str, attributes: dict[str, dict[str, str]]) -> Records:
    lines = [line for _, line in read_fields(root / "train_test_split" / name, "image vehicle")]
    vehicles = [line[1] for line in lines]
    labels = {
        attribute: [by_vehicle.get(vehicle, "") for vehicle in vehicles]
        for attribute, by_vehicle in attributes.items()
    }
    paths = [f"{root}/image/{line[0]}.jpg" for line in lines]
    return Records.from_columns(paths, vehicles, **labels)


def _read_attribute(root: Path, name: str) -> dict[str, str]:
    file = root / "attribute" / f"{name}_attr.txt"
    if not file.exists():
        log.warning("%s is missing, so no vehicle has a %s", file, name)
        return {}
    return {line[0]: line[1] for _, line in read_fields(file, "vehicle label")}
