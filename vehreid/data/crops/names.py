"""What one recording's crops and tracks are called."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from xxhash import xxh3_64_hexdigest

from vehreid.data.readers.spellings import camera_key, read_names
from vehreid.data.readers.table import Table
from vehreid.data.readers.text import MAX_LABEL, composed, too_long
from vehreid.errors import InputError

_FORMULA = re.compile(r"(^|;)[\s\"]*[=+@-]")  # some spreadsheets start a cell at a semicolon
_LONGEST = 40  # characters, of up to four bytes each


def checked_camera(camera: str) -> str:
    """Only a name that every reader of the table takes for the text that it is."""
    camera = camera.strip()
    if len(camera) > MAX_LABEL:
        raise InputError(too_long("--camera", camera, MAX_LABEL))
    if not camera.isprintable():
        raise InputError(f"--camera {camera!r} holds a character that cannot be printed")
    if _FORMULA.search(camera):
        raise InputError(f"A spreadsheet would run --camera {camera!r} as a formula. Rename it")
    if read_names(Table({"camera": [camera]}, lambda _: "--camera"), "camera") == [""]:
        raise InputError(f"In a table, --camera {camera!r} means an unknown camera. Rename it")
    return camera


@dataclass(frozen=True)
class Names:
    """The paths alone say which rows of a table came from which recording, and how."""

    camera: str
    title: str
    recording: str  # a hash of the camera and the footage
    recipe: str  # a hash of the tracks and the settings

    @classmethod
    def of(cls, camera: str, footage: Path, content: str, recipe: str) -> Self:
        title = footage.resolve().name if footage.is_dir() else footage.stem
        recording = _hash(f"{camera_key(camera)} {content}")
        return cls(_plain(camera), _plain(title), recording[:10], _hash(recipe)[:6])

    @property
    def folder(self) -> str:
        return f"{self.camera}/{self.title}-{self.recording}-{self.recipe}"

    def track(self, number: int) -> str:
        """Trackers count from 1 in every video."""
        return f"{self.title}-{self.recording}-{number}"

    def parse(self, path: str) -> re.Match[str] | None:
        """Matches a crop of this recording, under whatever name and recipe it was cut."""
        pattern = (
            rf"(?P<folder>[\w-]+/[\w-]+-{self.recording}-(?P<recipe>\w+))/(?P<file>\d+_\d+\.jpg)$"
        )
        return re.search(pattern, composed(path.strip().replace("\\", "/")))


def file_name(track: int, frame: int) -> str:
    return f"{track}_{frame + 1:06d}.jpg"


def _plain(name: str) -> str:
    """Safe as one part of a path, and at the start of a cell."""
    return re.sub(r"[^\w-]+", "_", composed(name)).strip("_-")[:_LONGEST] or "unnamed"


def _hash(text: str) -> str:
    return xxh3_64_hexdigest(text.encode(errors="backslashreplace"))
