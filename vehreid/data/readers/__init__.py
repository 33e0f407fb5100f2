"""One reader per format, each giving the same table of records."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from vehreid.components import Component
from vehreid.config import AbsolutePath, Config
from vehreid.data.readers.custom import find_labels
from vehreid.data.readers.labels import dataset_of
from vehreid.data.readers.own_reader import call_reader
from vehreid.data.readers.splits import hold_out
from vehreid.data.readers.vehicleid import read_vehicleid
from vehreid.data.readers.veri import read_veri
from vehreid.data.readers.veriwild import read_veriwild
from vehreid.data.readers.viewpoint_files import VIEWPOINT_HELP, with_viewpoints
from vehreid.data.readers.vric import read_vric
from vehreid.data.records import Dataset
from vehreid.errors import InputError

__all__ = [
    "VIEWPOINT_HELP",
    "DatasetConfig",
    "as_configured",
    "hold_out",
    "read_dataset",
    "with_viewpoints",
]

_TEST_SIZES = {"vehicleid": (800, 1600, 2400), "veriwild": (3000, 5000, 10000)}


class DatasetConfig(Config):
    """Which dataset to read, and how to split it."""

    name: Literal["synthetic", "lookalike", "veri", "vehicleid", "veriwild", "vric", "custom"] = (
        "custom"
    )
    root: AbsolutePath | None = None
    reader: Component | None = Field(default=None, exclude_if=lambda reader: reader is None)
    viewpoints: AbsolutePath | None = None
    val_fraction: float = Field(default=0, ge=0, lt=1)  # of the training vehicles
    seed: int = Field(default=0, ge=0)
    test_size: int | None = None  # in vehicles; None is the smallest
    test_fraction: float = Field(default=0.25, gt=0, le=1)  # for data that has no split

    @model_validator(mode="after")
    def _test_size_exists(self) -> Self:
        sizes = _TEST_SIZES.get(self.name, ())
        if self.test_size not in (None, *sizes):
            choice = f"one of {', '.join(map(str, sizes))}" if sizes else "left unset"
            raise ValueError(f"test_size must be {choice} for {self.name}, not {self.test_size}")
        return self

    @model_validator(mode="after")
    def _reader_is_used(self) -> Self:
        if self.reader and self.name != "custom":
            raise ValueError(f"a reader of your own needs dataset=custom, not {self.name}")
        return self


def read_dataset(config: DatasetConfig, *, training_ids: bool = True) -> Dataset:
    """Read a dataset's labels from the disk. Its images are not opened.

    With `training_ids` off, the result is the same whatever ids the training images have.
    """
    root = config.root
    if root and not root.exists():
        raise InputError(f"dataset.root: {root} does not exist")
    if config.reader:
        table = call_reader(config.reader, root)
        dataset = dataset_of(table, config.test_fraction, config.seed, training_ids)
    elif root:
        dataset = _read_format(config, root.resolve() if root.is_dir() else root, training_ids)
    else:
        raise InputError(f"dataset.root must say where the {config.name} dataset is")
    return as_configured(dataset, config, training_ids)


def as_configured(dataset: Dataset, config: DatasetConfig, training_ids: bool) -> Dataset:
    """With the viewpoints and the validation vehicles that the settings ask for."""
    if not training_ids:
        dataset = dataset.without_training_ids()
    if config.viewpoints:
        dataset = with_viewpoints(dataset, config.viewpoints)
    return hold_out(dataset, config.val_fraction, config.seed)


def _read_format(config: DatasetConfig, root: Path, training_ids: bool) -> Dataset:
    match config.name:
        case "veri":
            return read_veri(root)
        case "vehicleid":
            return read_vehicleid(root, config.test_size or _TEST_SIZES["vehicleid"][0])
        case "veriwild":
            return read_veriwild(root, config.test_size or _TEST_SIZES["veriwild"][0])
        case "vric":
            return read_vric(root)
        case "custom":
            return dataset_of(find_labels(root), config.test_fraction, config.seed, training_ids)
        case "synthetic" | "lookalike":
            raise InputError(f"The {config.name} dataset is rendered, not read from dataset.root")
