"""The stage store: one folder for each stage that was ever trained or begun."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vehreid import files
from vehreid.fingerprint import digest
from vehreid.training.chain import layout
from vehreid.training.chain.link import NEED, Link, StageResult, Weights
from vehreid.training.chain.result_file import read_result, read_summary, write_result


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name.rpartition("-")[0]

    @property
    def lock(self) -> Path:
        """Beside the folder, so that it outlives the folder's removal."""
        return self.folder.with_name(f"{self.folder.name}.lock")

    @property
    def checkpoint(self) -> Path:
        return self.folder / layout.CHECKPOINT

    @property
    def final_checkpoint(self) -> Path:
        return self.folder / layout.FINAL_CHECKPOINT

    @property
    def result(self) -> Path:
        return self.folder / layout.RESULT

    def link(self) -> Link | None:
        """As its recipe file says, if that can be read. `Store.entry` of it tells if it is true."""
        try:
            recipe = json.loads((self.folder / layout.RECIPE).read_bytes())
        except (OSError, ValueError):
            return None
        if not isinstance(recipe, dict):
            return None
        needs = tuple(key.removeprefix(NEED) for key in recipe if key.startswith(NEED))
        return Link(self.name, needs, recipe, extendable=self.final_checkpoint.exists())

    def describe(self, link: Link) -> None:
        """Write its recipe file, unless that is there and sound. Only with the lock held."""
        if not (stored := self.link()) or stored.key != link.key:
            files.write(self.folder / layout.RECIPE, json.dumps(link.recipe, indent=1))
        files.remove_partials(self.folder)

    def finish(self, result: StageResult, weights: Weights, extendable: bool) -> None:
        write_result(self.result, result, weights)
        if extendable and self.checkpoint.exists():
            self.checkpoint.replace(self.final_checkpoint)
        self.checkpoint.unlink(missing_ok=True)

    def summary(self) -> StageResult | None:
        return read_summary(self.result)

    def read(self) -> tuple[StageResult, Weights]:
        """Raises DamagedError unless it is whole."""
        result, weights = read_result(self.result)
        if not result.code and (link := self.link()):
            result = result.model_copy(update={"code": link.code})
        return result, weights


@dataclass(frozen=True)
class Store:
    cache_dir: Path

    def entry(self, name: str, key: str, upstream_weights: Sequence[str]) -> Entry:
        """GPUs do not repeat themselves exactly, so a stage that is trained again may differ under
        the same key. What was built on it is therefore filed under its weights too."""
        return Entry(self.cache_dir / "stages" / f"{name}-{digest(key, upstream_weights)}")

    def finished(self, name: str | None = None) -> Iterator[tuple[Entry, Link]]:
        """The finished stages, or those of one name, starting with the one used last."""
        entries = [
            Entry(file.parent)
            for file in self.cache_dir.glob(f"stages/*/{layout.RESULT}")
            if re.fullmatch(layout.STAGE_FOLDER, file.parent.name)
        ]
        named = [entry for entry in entries if name in (None, entry.name)]
        for entry in sorted(named, key=lambda entry: -entry.folder.stat().st_mtime):
            if link := entry.link():
                yield entry, link

    def siblings(self, name: str, upstream_weights: Sequence[str]) -> Iterator[tuple[Entry, Link]]:
        """The finished stages of this name that were built on these very weights."""
        for entry, link in self.finished(name):
            if entry == self.entry(name, link.key, upstream_weights):
                yield entry, link
