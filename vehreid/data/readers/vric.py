"""VRIC, as released."""

from pathlib import Path

from vehreid.data.readers.text import read_fields
from vehreid.data.records import Dataset, Records


def read_vric(root: Path) -> Dataset:
    train, query, gallery = (_read_list(root, split) for split in ("train", "probe", "gallery"))
    return Dataset(name="vric", train=train, val=train[:0], query=query, gallery=gallery)


def _read_list(root: Path, split: str) -> Records:
    lines = [line for _, line in read_fields(root / f"vric_{split}.txt", "image vehicle camera")]
    return Records.from_columns(
        path=[f"{root}/{split}_images/{line[0]}" for line in lines],
        vehicle=[line[1] for line in lines],
        camera=[line[2] for line in lines],
    )
