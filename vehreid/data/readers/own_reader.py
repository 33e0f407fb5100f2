"""The user's own reader: a function that returns the rows of a labels.csv as dictionaries."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from vehreid.components import Component
from vehreid.data.readers.headers import OPTIONAL, REQUIRED, REQUIRED_WITHOUT_IDS, headed_table
from vehreid.data.readers.labels import located
from vehreid.data.readers.table import Table
from vehreid.errors import InputError

_CONTRACT = "must return one dictionary for each image, with the keys path and vehicle_id"


def call_reader(reader: Component, root: Path | None) -> Table:
    """The reader is given `root` if it takes it, and its relative paths start there."""
    source = f"dataset.reader: {reader.target}"
    returned = reader.build("dataset.reader", **({"root": root} if root else {}))
    rows = list(returned) if isinstance(returned, Iterable) else [returned]
    if not rows:
        raise InputError(f"{source} returned no rows")
    for row in rows:
        if not isinstance(row, Mapping):
            raise InputError(f"{source} {_CONTRACT}, but gave {row!r:.80}")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    table = headed_table(
        source,
        [str(key) for key in keys],
        [[_as_cell(row.get(key)) for row in rows] for key in keys],
        lambda row: f"{source}, row {row + 1}",
        wanted=(*REQUIRED, *OPTIONAL),
    )
    if not any(table.columns.keys() >= {*each} for each in (REQUIRED, REQUIRED_WITHOUT_IDS)):
        raise InputError(f"{source} {_CONTRACT}, but gave the keys {keys}")
    folder = root or Path.cwd()
    return located(table, folder if folder.is_dir() else folder.parent)


def _as_cell(value: object) -> str:
    unknown = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if unknown else str(value).strip()
