"""Comparing image files with what a gallery holds, to find the ones that need embedding."""

import hashlib
import os
import stat
import time
from dataclasses import dataclass, field
from pathlib import Path

from vehreid.console import track
from vehreid.gallery.store import Entry, GalleryStore

# File times are coarse, so a file this fresh could change again and keep its stamp.
SETTLING_SECONDS = 2


@dataclass
class Survey:
    new: list[Entry] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)  # paths whose old vectors have been dropped
    moved: int = 0
    unreadable: dict[str, str] = field(default_factory=dict)


def reconcile(store: GalleryStore, paths: list[str]) -> Survey:
    """Drop what has changed, follow what has moved, and list what is new."""
    survey, known, entries = Survey(), store.by_path(paths), []
    for path in track(paths, "Reading"):
        try:
            entry = _describe(path, known.get(path))
        except OSError as error:
            survey.unreadable[path] = f"{path}: {error.strerror}"
            continue
        if entry != known.get(path):
            entries.append(entry)
        if entry.digest != known.get(path, entry).digest:
            survey.changed.add(path)
    store.remove(survey.changed)

    holders, updates = store.by_digest(entry.digest for entry in entries), []
    for entry in entries:
        holder = holders.get(entry.digest)
        if holder is None:
            survey.new.append(entry)
        elif holder.path == entry.path or not _is_intact(holder):
            survey.moved += holder.path != entry.path
            updates.append(entry)
        else:  # a copy
            continue
        holders[entry.digest] = entry
    store.update(updates)
    return survey


def _describe(path: str, known: Entry | None) -> Entry:
    """The file is read only if its stamp is not the known one."""
    status = os.stat(path)  # noqa: PTH116 (a Path per file would double the time)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
        raise OSError(0, "not a regular file")
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    if known and known.stamp == stamp:
        return known
    settled = status.st_ctime < time.time() - SETTLING_SECONDS
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()[:16]
    return Entry(path, digest, stamp if settled else "")


def _is_intact(entry: Entry) -> bool:
    try:
        return _describe(entry.path, entry).digest == entry.digest
    except OSError:
        return False
