"""Taking images out of a gallery: by any of their names, or because their files were deleted."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from vehreid.data.images import ImageSource, find_images
from vehreid.errors import InputError
from vehreid.gallery.disk import Disk, Presence, absolute, base_of, file_of, look
from vehreid.gallery.entries import Entry
from vehreid.gallery.store import GalleryStore

log = logging.getLogger(__name__)


def remove_named(store: GalleryStore, images: Sequence[ImageSource]) -> int:
    """An image goes with all its names, whether it is named by its file, a copy or a link."""
    paths, given = list(map(absolute, images)), list(map(str, images))
    known, digests, others = store.by_path([*given, *paths]), set[bytes](), []
    for name, path in zip(given, paths, strict=True):
        if entry := known.get(name) or known.get(path):
            digests.add(entry.digest)
        else:
            others.append(path)
    for path, found in _found_at(store, others).items():
        digests |= found
        if not found:
            log.warning("%s is not in the gallery", path)
    doomed = store.by_digest(digests).values()
    return store.rename(forgotten=[entry.path for names in doomed for entry in names])


def remove_missing(store: GalleryStore, force: bool) -> tuple[int, Counter[str]]:
    """Returns how many images went, and how many were kept in each folder that is out of reach."""
    disk, forgotten, kept = Disk(), list[str](), Counter[str]()
    gone = {Presence.DELETED, Presence.OUT_OF_REACH} if force else {Presence.DELETED}
    for names in store.images():
        presence = {entry: disk.presence(entry) for entry in names}
        forgotten += [entry.path for entry in names if presence[entry] in gone]
        left = [entry for entry in names if presence[entry] not in gone]
        if left and Presence.THERE not in presence.values():
            kept[base_of(left[0])] += 1
    return store.rename(forgotten=forgotten), kept


def out_of_reach(removed: int, kept: Counter[str]) -> InputError:
    folders = [f"{folder}: {count:,}" for folder, count in kept.most_common(5)]
    summary = (
        f"{removed:,} removed, but {kept.total():,} kept, because their whole folder is missing, "
        "empty or unreadable, as when a disk is not mounted. If those files are gone for good, "
        "run `remove --missing --force`. If they have moved, index their new folder."
    )
    return InputError("\n  ".join([summary, *folders]))


def _found_at(store: GalleryStore, paths: Sequence[str]) -> dict[str, set[bytes]]:
    """The known images that were indexed at or below each path, or whose copies lie there."""
    if not paths:
        return {}
    images, disk = store.images(), Disk()
    entries = {entry.path: entry for names in images for entry in names if entry.has_file}
    spellings = {path: (path, os.path.realpath(path)) for path in paths}
    places = {place: set[bytes]() for both in spellings.values() for place in both}
    for entry in entries.values():
        file = file_of(entry.path)
        for place in _places_above(entry.path, file, disk.real_path(file)):
            if place in places:
                places[place].add(entry.digest)
    held = {names[0].digest for names in images}
    return {
        path: places[path] | places[real] | held.intersection(_digests_of_strangers(path, entries))
        for path, real in spellings.values()
    }


def _places_above(*files: str) -> Iterator[str]:
    yield os.sep
    for place in set(files):
        while place:
            yield place
            place = place.rpartition(os.sep)[0]


def _digests_of_strangers(path: str, entries: dict[str, Entry]) -> Iterator[bytes]:
    for file in map(str, find_images(path)) if Path(path).is_dir() else [path]:
        if file not in entries:
            with suppress(OSError):
                yield look(file)[0]
