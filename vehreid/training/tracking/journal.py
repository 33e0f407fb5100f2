"""What a job's earlier runs have logged, so that a resumed job does not log it again."""

import json
import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vehreid import files


class Series(NamedTuple):
    log: str  # as its destination names it
    kind: Literal["steps", "epochs", "result"]
    stage: str = ""


class Journal:
    """A file of JSON lines: a heading, and then the names and the step of each logging call."""

    def __init__(self, folder: Path, job_key: str, starting: Collection[str]) -> None:
        """The logs get a new version after another job in this folder, or if they have epochs of
        one of the stages that are `starting` from the beginning."""
        self._file = folder / ".journal"
        heading, *calls = self._read() or [{"job": None, "version": -1}]
        self._reached: dict[tuple[Series, str], int] = {}
        for series, names, step in calls:
            for key in ((Series(*series), name) for name in names):
                self._reached[key] = max(step, self._reached.get(key, step))

        begun = {series.stage for series, _ in self._reached if series.kind == "epochs"}
        if heading["job"] != job_key or begun.intersection(starting):
            version = heading["version"] + 1
            heading = {"job": job_key, "version": version, "token": secrets.token_hex(8)}
            files.write(self._file, json.dumps(heading))
            self._reached = {}
        self.version: int = heading["version"]
        self.token: str = heading["token"]  # differs between folders, and between versions

    def unlogged(self, series: Series, values: Mapping[str, Any], step: int) -> dict[str, Any]:
        """Those of `values` that no earlier run has logged as far as `step`."""
        return {
            name: value
            for name, value in values.items()
            if step > self._reached.get((series, name), -1)
        }

    def note(self, series: Series, values: Mapping[str, Any], step: int) -> None:
        with files.naming(self._file), self._file.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([series, list(values), step]))

    def _read(self) -> list[Any]:
        records = []
        with suppress(FileNotFoundError):
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError):  # cut short by a crash
                    records.append(json.loads(line))
        return records
