"""The entries for what a user gives to be indexed: files, folders, tables, or arrays in memory."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from vehreid.data.images import ImageSource, find_images
from vehreid.errors import InputError
from vehreid.gallery.disk import Disk, absolute, digest_of
from vehreid.gallery.entries import UNLABELLED, Entry, Sighting

TABLES = (".csv", ".tsv")
# Taken for tables only when given alone, since `photos/*` may well hold notes.
PERHAPS_TABLES = (".txt", ".xls", ".xlsx", ".ods")


class Listing(NamedTuple):
    entries: list[Entry]
    time_kinds: set[str]


def list_files(given: Sequence[ImageSource]) -> Listing:
    """Each file once. No image is read yet, so the entries have no digests."""
    disk, entries, kinds = Disk(), dict[str, Entry](), set[str]()

    def entry_of(file: str, named: str, sighting: Sighting = UNLABELLED) -> Entry:
        return Entry(file, b"", "", *sighting, *disk.base(file.rpartition(os.sep)[0], named))

    for path in map(absolute, given):
        if Path(path).is_dir():
            files = map(str, find_images(path))
            entries |= {file: entry_of(file, path) for file in files if file not in entries}
        elif path.lower().endswith(TABLES + PERHAPS_TABLES if len(given) == 1 else TABLES):
            from vehreid.gallery.labels import read_sightings  # no search needs the readers

            sightings, kind = read_sightings(Path(path))
            folder = str(Path(path).parent.resolve())
            for file, sighting in sightings.items():
                named = folder if file.startswith(folder + os.sep) else file
                entries[file] = entry_of(file, named, sighting)
            kinds |= {kind} if kind else set()
        elif path not in entries:
            entries[path] = entry_of(path, path)
    return Listing(list(entries.values()), kinds)


def list_in_memory(
    contents: Sequence[bytes], names: Iterable[str] | None, *labels: object
) -> Listing:
    """One entry for each of the `contents`. `labels` are the camera, the track and the time."""
    from vehreid.gallery.labels import given_sightings

    sightings, kind = given_sightings(len(contents), *labels)
    digests = list(map(digest_of, contents))
    if names is None:
        seen = zip(digests, sightings, strict=True)
        paths = [f"memory:{digest_of(repr(both).encode()).hex()}" for both in seen]
    else:
        paths = [names] if isinstance(names, str) else list(map(str, names))
        if len(set(paths) - {""}) != len(paths) or len(paths) != len(contents):
            raise InputError(f"Each of the {len(contents):,} images needs a name of its own.")
    entries = [
        Entry(path, digest, "", *sighting, depth=0)
        for path, digest, sighting in zip(paths, digests, sightings, strict=True)
    ]
    return Listing(entries, {kind} if kind else set())
