"""What the user can say about the tracks, and about the crops that they want."""

from dataclasses import dataclass
from enum import StrEnum

Size = tuple[int, int]  # width and height


class Numbering(StrEnum):
    ORDER = "order"
    NAMES = "names"


@dataclass(frozen=True)
class Settings:
    """The options of `vehreid crops`."""

    start: str | None = None
    fps: float | None = None
    per_track: int = 4
    min_size: int = 16
    classes: tuple[str, ...] = ()
    size: Size | None = None  # of the pictures that the tracker saw
    first_frame: int | None = None
    stride: int = 1
    numbering: Numbering | None = None
    replace: bool = False
    skip_damage: bool = False
    motion_check: bool = True
