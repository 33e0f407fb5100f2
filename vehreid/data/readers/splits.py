"""Seeded splits that keep each vehicle's images together."""

import hashlib
from dataclasses import replace

import numpy as np

from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError


def hold_out(dataset: Dataset, fraction: float, seed: int) -> Dataset:
    """Move a share of the training vehicles to the validation set."""
    train, held_out = split_by_vehicle(dataset.train, fraction, seed)
    if len(held_out) and not len(train):
        raise InputError(f"dataset.val_fraction={fraction} leaves no vehicle to train on")
    return replace(dataset, train=train, val=Records.join([dataset.val, held_out]))


def split_by_vehicle(records: Records, fraction: float, seed: int) -> tuple[Records, Records]:
    """The rest, and a share of the vehicles: at least two, as one would only ever match itself."""
    if fraction == 0:
        return records, records[:0]
    # Ranking by hash gives the same draw for any row order and any version of NumPy.
    vehicles = sorted(
        set(records.vehicle.tolist()),
        key=lambda vehicle: hashlib.sha256(ascii((seed, vehicle)).encode()).digest(),
    )
    drawn = np.isin(records.vehicle, vehicles[: max(2, round(fraction * len(vehicles)))])
    return records[~drawn], records[drawn]
