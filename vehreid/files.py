"""Writing files so that a crash leaves the old version or the new one, never a part."""

import csv
import io
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from vehreid.errors import InputError

PARTIAL = r"\..+\.[0-9a-f]{8}\.partial"  # a regular expression: the name of a file being written

Place = Callable[[Path, Path], object]  # moves a written file to where it belongs
_places: dict[Path, Place] = {}  # by folder


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Have errors in writing name `path`. That of a full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise OSError(f"{path}: {error}") from error
        if error.filename is None or str(error.filename).endswith(".partial"):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a sibling of `path` to write, and move it into place once it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with naming(path):
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            _places.get(path.parent, Path.replace)(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def placing(folder: Path, place: Place) -> Iterator[None]:
    """Within this, every file that is written into `folder` is moved there by `place`."""
    _places[folder] = place
    try:
        yield
    finally:
        del _places[folder]


def require_writable(path: Path) -> None:
    """Fail now, and not after the long work whose result is to be written to `path`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}: {path.parent}") from None


def require_new(path: Path, suffix: str) -> None:
    """For a result that must not take the place of a file, which may be one of the inputs."""
    if path.suffix.lower() != suffix:
        raise InputError(f"{path} must end in {suffix}.")
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file.")
    require_writable(path)


def write(path: Path, content: str | bytes | memoryview) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_csv(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """Every key of any row becomes a column."""
    rows, text = list(rows), io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    write(path, text.getvalue())


def remove_partials(folder: Path) -> None:
    """Clear up after writers that were killed. Only for a folder whose lock is held."""
    for partial in folder.glob(".*.partial"):
        if re.fullmatch(PARTIAL, partial.name):
            partial.unlink()
