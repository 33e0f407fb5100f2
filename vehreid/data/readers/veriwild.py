"""VERI-Wild, as released."""

import logging
from pathlib import Path

import numpy as np

from vehreid.data.readers.table import Table
from vehreid.data.readers.text import line_error, read_fields
from vehreid.data.readers.times import read_times
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError

log = logging.getLogger(__name__)

_INFO = "vehicle_info.txt"
_INFO_LAYOUT = "image;camera;time;model;type;color"


def read_veriwild(root: Path, test_size: int) -> Dataset:
    lists = root if (root / _INFO).exists() else root / "train_test_split"
    images, rows = _read_info(lists / _INFO, root / "images")

    def read_list(name: str, later_name: str) -> Records:
        """The lists were renamed in a later release."""
        renamed = (lists / later_name).exists() and not (lists / name).exists()
        file = lists / (later_name if renamed else name)
        listed = []
        # Further fields are ignored: they number training and test vehicles in different ways.
        for number, (image, *_) in read_fields(file, "vehicle/image"):
            if (row := rows.get(image.removesuffix(".jpg"))) is None:
                raise line_error(file, number, f"{image} is not in {_INFO}")
            listed.append(row)
        return images[np.array(listed, dtype=np.int64)]

    test = f"test_{test_size}"
    return Dataset(
        name="veriwild",
        train=read_list("train_list.txt", "train_list_start0.txt"),
        val=images[:0],
        query=read_list(f"{test}_query.txt", f"{test}_id_query.txt"),
        gallery=read_list(f"{test}.txt", f"{test}_id.txt"),
    )


def _read_info(file: Path, folder: Path) -> tuple[Records, dict[str, int]]:
    """The record of every image, and the row of each "vehicle/image"."""
    lines = list(read_fields(file, _INFO_LAYOUT, separator=";"))
    if lines and not any(map(str.isdigit, lines[0][1][0])):  # only some copies have a header
        del lines[0]
    columns = {
        name: [fields[position].strip() for _, fields in lines]
        for position, name in enumerate(_INFO_LAYOUT.split(";"))
    }
    table = Table(columns, lambda row: f"{file}, line {lines[row][0]}")
    images = [image.removesuffix(".jpg") for image in table["image"]]
    try:
        times = read_times(table)
    except InputError as error:  # no standard protocol uses them, so the benchmark stays usable
        log.warning("Ignoring all times. %s", error)
        times = [np.nan] * len(images)
    records = Records.from_columns(
        path=[f"{folder}/{image}.jpg" for image in images],
        vehicle=[image.partition("/")[0] for image in images],
        time=times,
        **{name: table[name] for name in ("camera", "model", "type", "color")},
    )
    return records, {image: row for row, image in enumerate(images)}
