"""What a job's earlier runs have logged, so that a resumed job does not log it again."""

import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vehreid import files


class Journal:
    """A file of JSON lines: a heading, and then the names and the step of each logging call."""

    def __init__(self, folder: Path, job_key: str, anew: bool) -> None:
        """With `anew`, or after another job in this folder, the logs get a new version."""
        self._file = folder / ".journal"
        heading, *calls = self._read() or [{"job": None, "version": -1}]
        if anew or heading["job"] != job_key:
            calls = []
            heading = {"job": job_key, "version": heading["version"] + 1}
            heading["token"] = secrets.token_hex(8)
            files.write(self._file, json.dumps(heading))
        self.version: int = heading["version"]
        self.token: str = heading["token"]  # differs between folders, and between versions
        self._reached: dict[tuple[str, str], int] = {}
        for series, names, step in calls:
            for name in names:
                self._reached[series, name] = max(step, self._reached.get((series, name), step))

    def unlogged(self, series: str, values: Mapping[str, Any], step: int) -> dict[str, Any]:
        """Those of `values` that no earlier run has logged as far as `step`."""
        return {
            name: value
            for name, value in values.items()
            if step > self._reached.get((series, name), -1)
        }

    def note(self, series: str, values: Mapping[str, Any], step: int) -> None:
        with self._file.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([series, list(values), step]))

    def _read(self) -> list[Any]:
        records = []
        with suppress(FileNotFoundError):
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError):  # cut short by a crash
                    records.append(json.loads(line))
        return records
