"""Writing a job's files without losing any that the user edited, or gave as an input."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from hashlib import file_digest
from itertools import count
from pathlib import Path
from typing import Any, cast

from xxhash import xxh3_128

from vehreid import files
from vehreid.job_files import CONFIG, VIEWPOINTS

log = logging.getLogger(__name__)

_RECORD = ".job-files"


class JobWrites:
    """Knows a job's own files by their digests, which it records before it puts them in place."""

    def __init__(self, folder: Path, inputs: Collection[Path]) -> None:
        self.folder, self.inputs = folder, inputs
        self.written: dict[str, list[str]] = defaultdict(list)
        with suppress(OSError, ValueError, TypeError):  # without it, every file is the user's
            self.written.update(json.loads((folder / _RECORD).read_bytes()))

    def place(self, partial: Path, path: Path) -> None:
        """Move a newly written file to `path`."""
        if not path.name.startswith("."):
            new = _digest(partial)
            if path.exists() and _digest(path) == new:
                return
            path = self._make_room(path)
            # The previous digest stays, in case the job is killed before the move.
            self.written[path.name] = [_digest(path), new] if path.exists() else [new]
            files.write(self.folder / _RECORD, json.dumps(self.written))
        partial.replace(path)

    def discard(self, name: str) -> None:
        """Clear away what an earlier, unfinished job wrote."""
        path = self.folder / name
        if not self._is_users(path):
            path.unlink(missing_ok=True)
        elif name != VIEWPOINTS:
            self._set_aside(path)

    def is_input(self, path: Path) -> bool:
        return path.resolve() in self.inputs

    def _make_room(self, path: Path) -> Path:
        if not self._is_users(path):
            return path
        if path.name != VIEWPOINTS:  # tools look for the others by name
            self._set_aside(path)
            return path
        # Labels stay where they are, for a command may name them.
        names = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        free = next(name for name in names if not self._is_users(name))
        log.warning("%s is yours, so the job's labels are in %s.", path, free.name)
        return free

    def _set_aside(self, path: Path) -> None:
        names = (path.with_stem(f"{path.stem}-yours-{number}") for number in count(1))
        free = next(name for name in names if not os.path.lexists(name))
        path.rename(free)
        log.warning("%s is not as a job left it, so it has been renamed %s.", path, free.name)

    def _is_users(self, path: Path) -> bool:
        if not path.exists():
            return False
        # Running a job's own settings again writes them again.
        is_input = path.name != CONFIG and self.is_input(path)
        return is_input or _digest(path) not in self.written.get(path.name, ())


def paths_in(settings: Any) -> set[Path]:
    """Every file that these settings may name."""
    if isinstance(settings, dict | list | tuple):
        values = settings.values() if isinstance(settings, dict) else settings
        return {path for value in values for path in paths_in(value)}
    if isinstance(settings, str | Path) and os.path.isfile(settings):  # noqa: PTH113 (any text)
        return {Path(settings).resolve()}
    return set()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, cast(Any, xxh3_128)).hexdigest()
