"""The user's own data: a CSV file, or one folder per vehicle."""

import logging
import unicodedata
from pathlib import Path

import numpy as np

from vehreid.data.images import find_images
from vehreid.data.readers.cells import read_paths, read_viewpoints
from vehreid.data.readers.splits import split_by_vehicle
from vehreid.data.readers.text import Table, read_table
from vehreid.data.readers.times import read_times
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError

log = logging.getLogger(__name__)

_WORD_COLUMNS = ("camera", "color", "type", "model")
_OPTIONAL_COLUMNS = (*_WORD_COLUMNS, "viewpoint", "track", "time", "split")
_SPLITS = ("train", "val", "query", "gallery", "test")
_SPLIT_WORDS = {split: split for split in _SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "probe": "query",
    "testing": "test",
}


def read_custom(root: Path, test_fraction: float, seed: int) -> Dataset:
    file = root / "labels.csv" if root.is_dir() else root
    if not file.exists():
        return _draw_split(_read_folders(root), test_fraction, seed)
    table = read_table(file, ("path", "vehicle_id"), _OPTIONAL_COLUMNS)
    records = _read_records(table)
    if not any(table["split"]):
        _refuse_repeats(table, records, ["test"] * len(records))
        return _draw_split(records, test_fraction, seed)
    splits = table.choices("split", _SPLIT_WORDS, expected=_SPLITS)
    _refuse_repeats(table, records, splits)
    return Dataset(
        name="custom",
        train=records[np.isin(splits, ["train"])],
        val=records[np.isin(splits, ["val"])],
        query=records[np.isin(splits, ["query", "test"])],
        gallery=records[np.isin(splits, ["gallery", "test"])],
    )


def _read_records(table: Table) -> Records:
    words = {
        column: [" ".join(_composed(cell).casefold().split()) for cell in table[column]]
        for column in _WORD_COLUMNS
    }
    return Records.from_columns(
        path=read_paths(table),
        vehicle=[_composed(cell) for cell in table.filled("vehicle_id")],
        track=table["track"],
        viewpoint=read_viewpoints(table),
        time=read_times(table),
        **words,
    )


def _refuse_repeats(table: Table, records: Records, splits: list[str]) -> None:
    """A file may be listed twice only as one vehicle in two splits, such as query and gallery."""
    rows_by_path: dict[str, list[int]] = {}
    for row, path in enumerate(records.path.tolist()):
        for earlier in rows_by_path.setdefault(path, []):
            pair = {splits[row], splits[earlier]}
            overlap = len(pair) == 1 or pair in ({"test", "query"}, {"test", "gallery"})
            if overlap or records.vehicle[row] != records.vehicle[earlier]:
                cause = f"{table['path'][row]} is already on line {table.lines[earlier]}"
                raise table.error(row, cause)
        rows_by_path[path].append(row)


def _read_folders(root: Path) -> Records:
    images = find_images(root)
    filed = [image for image in images if image.parent != root]
    if not filed:
        raise InputError(f"{root} holds neither labels.csv nor one folder of images per vehicle")
    if loose := len(images) - len(filed):
        log.warning("Skipping %d image(s) in %s that are in no vehicle's folder", loose, root)
    vehicles = [_composed(image.parts[len(root.parts)]) for image in filed]
    if {"train", "test"} <= (names := {name.lower() for name in vehicles}) or (
        {"query", "gallery"} <= names
    ):
        raise InputError(
            f"{root}: its folders look like splits, but each must be a vehicle. "
            "To keep a split, list the images in labels.csv with a split column"
        )
    return Records.from_columns([str(image) for image in filed], vehicles)


def _draw_split(records: Records, test_fraction: float, seed: int) -> Dataset:
    train, test = split_by_vehicle(records, test_fraction, seed)
    drawn = len(np.unique(test.vehicle))
    log.info("The data has no split, so dataset.seed=%d drew %d test vehicles", seed, drawn)
    return Dataset(name="custom", train=train, val=records[:0], query=test, gallery=test)


def _composed(text: str) -> str:
    """One spelling for each accented letter."""
    return unicodedata.normalize("NFC", text)
