"""Asking the disk about a gallery's files: what they hold, and whether they are there.

Paths are text here, since making a `Path` for each file would double the time.
"""

# ruff: noqa: PTH100, PTH111, PTH114, PTH116, PTH118, PTH120, PTH123, PTH208

import hashlib
import os
from enum import Enum, auto
from functools import cache, lru_cache

from vehreid.data.boxes import split_box
from vehreid.data.stamps import stamp
from vehreid.errors import InputError
from vehreid.gallery.entries import Entry

DIGEST_SIZE = 16  # bytes


class Presence(Enum):
    THERE = auto()
    DELETED = auto()
    OUT_OF_REACH = auto()  # perhaps with its whole disk


def absolute(path: object) -> str:
    """Links stay as they were named."""
    if isinstance(path, str) and not path:
        raise InputError("An empty name is not a path.")
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{path!r:.40} is not a path. `add_crops` takes images that have no file.")
    return os.path.abspath(os.path.expanduser(path))


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:DIGEST_SIZE]


def file_of(path: str) -> str:
    return split_box(path)[0]


def look(path: str, known: Entry | None = None) -> tuple[bytes, str]:
    """A file's digest and stamp. It is read only if its stamp is not the known one."""
    file, box = split_box(path)
    stamped = stamp(file)
    if known and stamped and known.stamp == stamped:
        return known.digest, stamped
    digest = (_settled_digest if stamped else _read_digest)(file, stamped)
    return digest_of(digest + repr(tuple(box)).encode()) if box else digest, stamped


def is_intact(entry: Entry) -> bool:
    """Whether the file still holds the image."""
    try:
        return entry.has_file and look(entry.path, entry)[0] == entry.digest
    except OSError:
        return False


def base_of(entry: Entry) -> str:
    """The folder whose absence says nothing about the file: see `Disk.base`."""
    return entry.path.rsplit(os.sep, entry.depth)[0] or os.sep


class Disk:
    """Remembers what it has learnt of each folder, so it serves one command."""

    def __init__(self) -> None:
        self.base = cache(self._base)
        self._is_reachable = cache(_is_reachable)
        self._real_folder = cache(os.path.realpath)

    def presence(self, entry: Entry) -> Presence:
        try:
            if entry.has_file:
                os.stat(file_of(entry.path))
        except (FileNotFoundError, NotADirectoryError):
            return Presence.DELETED if self._was_deleted(entry) else Presence.OUT_OF_REACH
        except OSError:  # such as no permission, or a network share that does not answer
            return Presence.OUT_OF_REACH
        return Presence.THERE

    def real_path(self, file: str) -> str:
        if os.path.islink(file):
            return os.path.realpath(file)
        folder, name = os.path.split(file)
        return os.path.join(self._real_folder(folder), name)

    def _was_deleted(self, entry: Entry) -> bool:
        if os.path.islink(file := file_of(entry.path)):  # its target may be on another disk
            return self._is_reachable(os.path.dirname(os.path.realpath(file)), False)
        return self._is_reachable(base_of(entry), entry.mounted)

    def _base(self, folder: str, named: str) -> tuple[int, bool]:
        """An entry's `depth` and `mounted`, for a file in `folder` that was found below `named`.

        Its base is the nearest folder above it that is a mount point, a link or the named one.
        """
        mounted = os.path.ismount(self._real_folder(folder))
        if mounted or os.path.islink(folder) or len(folder) <= len(named):
            return 1, mounted
        depth, mounted = self.base(os.path.dirname(folder), named)
        return depth + 1, mounted


def _is_reachable(folder: str, was_mounted: bool) -> bool:
    """A disk that is not mounted leaves an empty folder, or none."""
    try:
        if was_mounted:
            return os.path.ismount(os.path.realpath(folder))
        return any(not name.startswith(".") for name in os.listdir(folder))
    except OSError:
        return False


def _read_digest(file: str, stamped: str) -> bytes:
    with open(file, "rb") as opened:
        return hashlib.file_digest(opened, "sha256").digest()[:DIGEST_SIZE]


_settled_digest = lru_cache(maxsize=64)(_read_digest)  # a frame is read once for all its boxes
