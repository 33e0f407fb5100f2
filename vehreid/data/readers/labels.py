"""From the user's own labels, wherever they were found, to a dataset."""

import logging
from functools import cache
from pathlib import Path

import numpy as np

from vehreid.data.readers.file_names import market_labels
from vehreid.data.readers.image_paths import read_paths
from vehreid.data.readers.spellings import read_names, read_vehicles, refuse_lookalike_ids
from vehreid.data.readers.split_names import read_splits
from vehreid.data.readers.splits import draw_split
from vehreid.data.readers.table import Table
from vehreid.data.readers.text import BLANKS, plain_words
from vehreid.data.readers.times import read_times
from vehreid.data.readers.viewpoint_words import read_viewpoints
from vehreid.data.records import Dataset, Records

log = logging.getLogger(__name__)


def located(table: Table, *folders: Path) -> Table:
    """A table as the user wrote it, with the absolute paths and splits that `dataset_of` needs."""
    if "isquery" in table and "track" not in table:  # Open Metric Learning's name for it
        table = table.with_columns(track=table["sequence"])
    paths = read_paths(table, *folders)
    if "camera" not in table and (named := market_labels(paths)):
        vehicles, cameras = zip(*named, strict=True)
        ids = table["vehicle_id"]
        if len(set(zip(ids, vehicles, strict=True))) == len(set(ids)):  # so c1 is not "crop 1"
            table = table.with_columns(camera=list(cameras))
    return table.with_columns(path=paths, split=read_splits(table))


def dataset_of(table: Table, test_fraction: float, seed: int, training_ids: bool = True) -> Dataset:
    """The training rows need no ids if none of them has one, or if `training_ids` is off."""
    training = [row for row, split in enumerate(table["split"]) if split in ("", "train")]
    ids = table["vehicle_id"]
    if training and not (training_ids and any(ids[row] for row in training)):
        return _without_training_ids(table, training)
    vehicles = read_vehicles(table)
    if "" in vehicles:
        table = _without_junk(table, vehicles)
        vehicles = [vehicle for vehicle in vehicles if vehicle]
    splits = table["split"]
    refuse_lookalike_ids(table, vehicles, splits)
    _refuse_repeats(table, vehicles)
    records = _read_records(table, vehicles)
    if not any(splits):
        return draw_split(records, test_fraction, seed)
    return _as_split(records, splits)


def _without_training_ids(table: Table, training: list[int]) -> Dataset:
    """No test set can be drawn, so a table that has no split trains on all its rows."""
    vehicles = [""] * len(table)
    if held_out := sorted(set(range(len(table))).difference(training)):
        labelled = table.only(held_out)
        ids = read_vehicles(labelled)
        if "" in ids:
            labelled = _without_junk(labelled, ids)
        refuse_lookalike_ids(labelled, list(filter(None, ids)), labelled["split"])
        for row, vehicle in zip(held_out, ids, strict=True):
            vehicles[row] = vehicle
    kept = sorted([*training, *(row for row in held_out if vehicles[row])])
    table, vehicles = table.only(kept), [vehicles[row] for row in kept]
    _refuse_repeats(table, vehicles)
    return _as_split(_read_records(table, vehicles), [split or "train" for split in table["split"]])


def _as_split(records: Records, splits: list[str]) -> Dataset:
    split = np.array(splits)
    return Dataset(
        name="custom",
        train=records[split == "train"],
        val=records[split == "val"],
        query=records[np.isin(split, ["query", "test"])],
        gallery=records[np.isin(split, ["gallery", "test"])],
    )


def _without_junk(table: Table, vehicles: list[str]) -> Table:
    """Such an image may show any vehicle, so it can be neither a match nor a mistake."""
    row = vehicles.index("")
    if not any(vehicles):
        raise table.error(
            row, f"every id stands for no vehicle, as {table['vehicle_id'][row]} does"
        )
    log.warning(
        "Leaving out %d image(s) whose id stands for no vehicle, such as %s (%s)",
        *(vehicles.count(""), table["vehicle_id"][row], table.place(row)),
    )
    return table.only([row for row, vehicle in enumerate(vehicles) if vehicle])


def _read_records(table: Table, vehicles: list[str]) -> Records:
    @cache  # there are few different words
    def attribute(cell: str) -> str:
        return "" if (word := plain_words(cell)) in BLANKS else word

    return Records.from_columns(
        path=table["path"],
        vehicle=vehicles,
        camera=read_names(table, "camera"),
        track=read_names(table, "track"),
        viewpoint=read_viewpoints(table),
        time=read_times(table),
        **{column: list(map(attribute, table[column])) for column in ("color", "type", "model")},
    )


def _refuse_repeats(table: Table, vehicles: list[str]) -> None:
    """An image may be listed twice only as one vehicle in two splits, such as query and gallery."""
    paths, splits = table["path"], table["split"]
    if len(set(paths)) == len(paths):
        return
    rows_by_path: dict[str, list[int]] = {}
    for row, path in enumerate(paths):
        for earlier in rows_by_path.setdefault(path, []):
            pair = {splits[row], splits[earlier]}
            overlap = len(pair) == 1 or pair in ({"test", "query"}, {"test", "gallery"})
            if overlap or vehicles[row] != vehicles[earlier]:
                raise table.error(row, f"{path} is listed already ({table.place(earlier)})")
        rows_by_path[path].append(row)
