"""A whole gallery in memory, for work that looks at every image at once."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from vehreid.data.readers.spellings import camera_key
from vehreid.gallery.entries import Entry
from vehreid.gallery.moving import Locator
from vehreid.gallery.store import BLOCK_SIZE
from vehreid.gallery.tables import Settings, Tables, Vectors


class Contents(NamedTuple):
    """One row for each name of each image."""

    entries: list[Entry]
    ids: list[int]  # of the images
    cameras: list[str | None]  # each in one spelling
    vectors: Vectors
    settings: Settings

    @classmethod
    def of(cls, folder: Path, tables: Tables) -> Self:
        settings, images = tables.settings, tables.images()
        entries = [entry for names in images.values() for entry in names]
        ids = [image for image, names in images.items() for _ in names]
        vectors, filled = np.empty((len(ids), settings.width), np.float32), 0
        while filled < len(ids):
            read, block = tables.block(ids[filled] - 1, BLOCK_SIZE // settings.width + 1)
            block = block.repeat([len(images[image]) for image in read.tolist()], axis=0)
            vectors[filled : filled + len(block)] = block
            filled += len(block)
        if (locator := Locator(settings.home, folder)).has_moved:
            entries = list(map(locator.followed, entries))
        key_of = cache(camera_key)
        return cls(
            entries, ids, [e.camera and key_of(e.camera) for e in entries], vectors, settings
        )
