"""Seeded splits that keep each vehicle's images together."""

import hashlib
import logging
from dataclasses import replace

import numpy as np

from vehreid.data.readers.spellings import id_key
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError

log = logging.getLogger(__name__)


def draw_split(records: Records, test_fraction: float, seed: int) -> Dataset:
    """Split the user's data when it has no split. Each test image is both query and gallery."""
    train, test = _split_by_vehicle(records, test_fraction, seed)
    drawn = len(np.unique(test.vehicle))
    log.info("The data has no split, so dataset.seed=%d drew %d test vehicles", seed, drawn)
    return Dataset(name="custom", train=train, val=records[:0], query=test, gallery=test)


def hold_out(dataset: Dataset, fraction: float, seed: int) -> Dataset:
    """Move a share of the training vehicles to the validation set."""
    if fraction and dataset.is_unlabelled:
        raise InputError(
            f"dataset.val_fraction={fraction} draws vehicles by their ids, and none are read for "
            "the training images. Set it to 0, and give some labelled images the split val"
        )
    train, held_out = _split_by_vehicle(dataset.train, fraction, seed)
    if len(held_out) and not len(train):
        raise InputError(f"dataset.val_fraction={fraction} leaves no vehicle to train on")
    return replace(dataset, train=train, val=Records.join([dataset.val, held_out]))


def _split_by_vehicle(records: Records, fraction: float, seed: int) -> tuple[Records, Records]:
    """The rest, and a share of the vehicles: at least two, as one would only ever match itself."""
    if fraction == 0:
        return records, records[:0]
    # Ranking by hash gives the same draw for any row order and any version of NumPy.
    vehicles = sorted(
        set(records.vehicle.tolist()),
        key=lambda vehicle: hashlib.sha256(ascii((seed, vehicle)).encode()).digest(),
    )
    # 007 and 7 may be one vehicle, so they stay on the same side.
    chosen = set(map(id_key, vehicles[: max(2, round(fraction * len(vehicles)))]))
    drawn = np.isin(records.vehicle, [vehicle for vehicle in vehicles if id_key(vehicle) in chosen])
    return records[~drawn], records[drawn]
