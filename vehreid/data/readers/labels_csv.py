"""The user's own data, listed in a CSV file."""

from functools import cache
from pathlib import Path

import numpy as np

from vehreid.data.readers.cells import read_paths, read_viewpoints
from vehreid.data.readers.splits import draw_split
from vehreid.data.readers.table import Table, read_table
from vehreid.data.readers.text import BLANKS, composed, plain_words
from vehreid.data.readers.times import read_times
from vehreid.data.records import Dataset, Records

_ATTRIBUTES = ("color", "type", "model")
_WORD_COLUMNS = ("camera", *_ATTRIBUTES)
_OPTIONAL_COLUMNS = (*_WORD_COLUMNS, "viewpoint", "track", "time", "split")
_SPLITS = ("train", "val", "query", "gallery", "test")
_SPLIT_WORDS = {split: split for split in _SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "probe": "query",
    "testing": "test",
}


def read_labels_csv(file: Path, test_fraction: float, seed: int) -> Dataset:
    table = read_table(file, ("path", "vehicle_id"), _OPTIONAL_COLUMNS)
    records = _read_records(table)
    if not any(table["split"]):
        _refuse_repeats(table, records, ["test"] * len(records))
        return draw_split(records, test_fraction, seed)
    splits = table.choices("split", _SPLIT_WORDS, expected=_SPLITS)
    _refuse_repeats(table, records, splits)
    split = np.array(splits)
    return Dataset(
        name="custom",
        train=records[split == "train"],
        val=records[split == "val"],
        query=records[np.isin(split, ["query", "test"])],
        gallery=records[np.isin(split, ["gallery", "test"])],
    )


def _read_records(table: Table) -> Records:
    plain = cache(plain_words)  # there are few different words
    words = {column: list(map(plain, table[column])) for column in _WORD_COLUMNS}
    for column in _ATTRIBUTES:  # not the camera: one named NA must still make junk
        words[column] = ["" if word in BLANKS else word for word in words[column]]
    return Records.from_columns(
        path=read_paths(table),
        vehicle=[composed(cell) for cell in table.filled("vehicle_id")],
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
