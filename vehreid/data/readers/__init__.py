"""One reader per format, each giving the same table of records."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from vehreid.config import Config
from vehreid.data.readers.custom import read_custom
from vehreid.data.readers.splits import hold_out
from vehreid.data.records import Dataset
from vehreid.errors import InputError

__all__ = ["VIEWPOINT_HELP", "DatasetConfig", "hold_out", "read_dataset"]

VIEWPOINT_HELP = "VAMI needs viewpoint labels. Set dataset.viewpoints."


class DatasetConfig(Config):
    name: Literal["synthetic", "veri", "vehicleid", "veriwild", "vric", "custom"]
    root: Path | None = None
    viewpoints: Path | None = None
    val_fraction: float = Field(default=0, ge=0, lt=1)
    seed: int = 0
    test_size: int | None = None
    test_fraction: float = Field(default=0.25, gt=0, le=1)


def read_dataset(config: DatasetConfig) -> Dataset:
    if config.root is None or not config.root.exists():
        raise InputError(f"dataset.root: {config.root} does not exist")
    dataset = read_custom(config.root.resolve(), config.test_fraction, config.seed)
    return hold_out(dataset, config.val_fraction, config.seed)
