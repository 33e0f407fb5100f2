"""The entries for what a user gives to be indexed."""

import os
from collections.abc import Iterable
from pathlib import Path

from vehreid.data.images import ImageSource, find_images
from vehreid.gallery.disk import Disk, absolute
from vehreid.gallery.entries import Entry


def list_entries(images: Iterable[ImageSource]) -> list[Entry]:
    """Each file once. No file is read yet, so the entries have no digests."""
    disk, entries = Disk(), dict[str, Entry]()
    for path in map(absolute, images):
        for file in map(str, find_images(path)) if Path(path).is_dir() else [path]:
            depth, mounted = disk.base(file.rpartition(os.sep)[0], path)
            entries.setdefault(file, Entry(file, b"", depth=depth, mounted=mounted))
    return list(entries.values())
