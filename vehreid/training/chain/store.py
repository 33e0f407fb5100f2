"""The stage store: one folder for each stage that was ever trained or begun."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vehreid import files
from vehreid.fingerprint import digest


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def lock(self) -> Path:
        """Beside the folder, so that it outlives the folder's removal."""
        return self.folder.with_suffix(".lock")

    @property
    def checkpoint(self) -> Path:
        """The last whole epoch of an unfinished stage."""
        return self.folder / "last.ckpt"

    @property
    def result(self) -> Path:
        """A finished stage's weights with its history, in one file so that they appear at once."""
        return self.folder / "result.safetensors"

    def recipe(self) -> dict[str, Any]:
        return json.loads((self.folder / "recipe.json").read_bytes())

    def begin(self, recipe: Mapping[str, Any]) -> None:
        files.write(self.folder / "recipe.json", json.dumps(recipe, indent=1))
        files.remove_partials(self.folder)


@dataclass(frozen=True)
class Store:
    cache_dir: Path

    def entry(self, name: str, key: str, upstream_weights: list[str]) -> Entry:
        """GPUs do not repeat themselves exactly, so a stage that is trained again may differ under
        the same key. What was built on it is therefore filed under its weights too."""
        return Entry(self.cache_dir / "stages" / f"{name}-{digest(key, upstream_weights)}")

    def differences(self, name: str, recipe: Mapping[str, Any]) -> list[str] | None:
        """How `recipe` differs from the nearest finished one of that stage, if there is any."""
        finished = sorted(self.cache_dir.glob(f"stages/{name}-*/result.safetensors"))
        found = [_differences(Entry(file.parent).recipe(), recipe) for file in finished]
        return min(found, key=len, default=None)

    def items(self) -> list["Item"]:
        """Stages, cached arrays and rendered datasets, oldest first."""
        patterns = ("stages/*", "arrays/*", "synthetic/*")
        paths = (path for pattern in patterns for path in self.cache_dir.glob(pattern))
        items = [Item.at(path) for path in paths if path.suffix != ".lock"]
        return sorted(items, key=lambda item: item.used)


@dataclass(frozen=True)
class Item:
    """Something in the store that can be removed."""

    path: Path
    state: str
    bytes: int
    used: float  # when a job last trained or read it

    @classmethod
    def at(cls, path: Path) -> "Item":
        size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
        is_stage = path.parent.name == "stages"
        finished = Entry(path).result.exists() if is_stage else path.suffix != ".partial"
        return cls(path, "finished" if finished else "unfinished", size, path.stat().st_mtime)

    def remove(self) -> bool:
        """False if a job is at work on it."""
        try:
            with FileLock(self.path.with_suffix(".lock"), timeout=0):
                if self.path.is_dir():
                    # Renamed first, so that an interrupted removal leaves nothing that looks whole.
                    doomed = self.path.with_suffix(".partial")
                    shutil.rmtree(self.path if self.path == doomed else self.path.replace(doomed))
                else:
                    self.path.unlink()
        except Timeout:
            return False
        return True


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    is_setting = ("stages.", "model.", "seed", "precision")  # the rest are digests
    return [
        f"{key} {old.get(key)} -> {new.get(key)}"
        if key.startswith(is_setting)
        else key.replace(".", " ", 1)
        for key in changed
    ]
