"""What is in the store, for listing and pruning. Only what vehreid made counts as an item."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from vehreid.files import PARTIAL
from vehreid.leases import is_leased
from vehreid.training.chain import layout

_STAGE_FILES = (layout.RESULT, layout.CHECKPOINT, layout.FINAL_CHECKPOINT, layout.RECIPE)
_PHOTO = r"(train|val|test)\d{4,}_c\d+_\d{3,}"
_RENDERED_LABELS = b"path,vehicle_id,camera,viewpoint,color,type,track,time,split,azimuth"
# For each kind, regular expressions of an item's name and of the files that vehreid puts in it.
_KINDS = {
    "stages": (layout.STAGE_FOLDER + r"(\.partial)?", "|".join(map(re.escape, _STAGE_FILES))),
    "arrays": (r"(pixels|maps)-[0-9a-f]{12}\.(bin|partial)", None),
    "synthetic": (
        r"[0-9a-f]{12}(\.partial)?",
        rf"images/{_PHOTO}\.jpg|masks/{_PHOTO}\.png|labels\.csv|(roads|digests)\.json",
    ),
}


@dataclass(frozen=True)
class Item:
    """A stage, a cached array or a rendered dataset."""

    path: Path
    state: str
    bytes: int
    used: float  # when a job last trained or read it

    def is_in_use(self) -> bool:
        with suppress(Timeout), self._lock():
            return is_leased(self.path)
        return True

    def remove(self) -> bool:
        """False if a job is using it. Any files that the user put in it stay."""
        with suppress(Timeout), self._lock():
            if is_leased(self.path):
                return False
            own = _own_files(self.path)
            # What marks the folder as vehreid's goes last, in case this is interrupted.
            for file in sorted(own, key=lambda file: file.name in (layout.RECIPE, "labels.csv")):
                file.unlink(missing_ok=True)
            for folder in (self.path / "images", self.path / "masks", self.path):
                with suppress(OSError):
                    folder.rmdir()
            return True
        return False

    def _lock(self) -> FileLock:
        name = self.path.name.removesuffix(".partial").removesuffix(".bin")
        return FileLock(self.path.with_name(f"{name}.lock"), timeout=0)


def items(cache_dir: Path) -> list[Item]:
    """Oldest first."""
    found = []
    for path in _named_as_items(cache_dir):
        with suppress(FileNotFoundError):  # a job has just renamed it
            if own := _own_files(path):
                lacks_result = path.parent.name == "stages" and path / layout.RESULT not in own
                state = "unfinished" if lacks_result or path.suffix == ".partial" else "finished"
                size = sum(file.stat().st_size for file in own if file.exists())
                found.append(Item(path, state, size, path.stat().st_mtime))
    return sorted(found, key=lambda item: item.used)


def _named_as_items(cache_dir: Path) -> Iterator[Path]:
    for kind, (name, _) in _KINDS.items():
        for path in cache_dir.glob(f"{kind}/*"):
            if re.fullmatch(name, path.name) and not path.is_symlink():
                yield path


def _own_files(item: Path) -> list[Path]:
    _, pattern = _KINDS[item.parent.name]
    if pattern is None:
        return [item] if item.is_file() else []
    own = [
        file
        for file in item.rglob("*")
        if re.fullmatch(f"{pattern}|{PARTIAL}", file.relative_to(item).as_posix())
        and file.is_file()
    ]
    # Anyone may have a labels.csv, so it takes vehreid's own columns or photos to tell.
    if item.parent.name == "synthetic" and not any(map(_is_rendered, own)):
        return []
    return own


def _is_rendered(file: Path) -> bool:
    if file.name == "labels.csv":
        with file.open("rb") as labels:
            return labels.read(len(_RENDERED_LABELS)) == _RENDERED_LABELS
    return file.suffix in (".jpg", ".png")
