"""What a finished job hands back to whoever launched it."""

from pathlib import Path
from typing import NamedTuple


class Outcome(NamedTuple):
    folder: Path
    val_mAP: float | None  # None without validation vehicles
