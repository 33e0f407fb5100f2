"""Finding the images of a gallery that may have been moved together with them."""

import os
from pathlib import Path

from vehreid.gallery.disk import base_of, file_of, is_intact
from vehreid.gallery.entries import Entry, Names
from vehreid.gallery.store import GalleryStore


class Locator:
    """An image came along if its contents lie where they lay before, seen from the gallery."""

    def __init__(self, home: Path | None, folder: Path) -> None:
        self._home, self._folder = home or folder, folder
        self.has_moved = home != folder and self._home.resolve() != folder.resolve()

    def best(self, names: Names) -> Entry:
        """The name to show: the first whose file still holds the image, or else the first."""
        if self.has_moved:
            names = [self.followed(entry) for entry in names]
        return names[0] if len(names) == 1 else next(filter(is_intact, names), names[0])

    def followed(self, entry: Entry) -> Entry:
        carried = self.carried(entry)
        return carried if carried.path != entry.path and is_intact(carried) else entry

    def carried(self, entry: Entry) -> Entry:
        """The entry as it would be, had its file come along."""
        if not entry.has_file:
            return entry
        path = os.path.normpath(self._folder / os.path.relpath(entry.path, self._home))
        entry = entry._replace(path=path)
        return entry._replace(mounted=entry.mounted and os.path.ismount(base_of(entry)))


def record_move(store: GalleryStore) -> None:
    """Write down the new paths, so that files are found by them."""
    locator = Locator(store.settings().home, store.folder)
    if not locator.has_moved:
        return
    entries = [entry for names in store.images() for entry in names]
    moves = {old: new for old in entries if (new := locator.followed(old)) != old}
    # Files that were edited or deleted since belong with the rest of their folder.
    bases = set(map(base_of, moves))
    for old in entries:
        if old not in moves and base_of(old) in bases and not Path(file_of(old.path)).exists():
            moves[old] = locator.carried(old)
    store.rename(list(moves.values()), [old.path for old in moves])
    store.change_settings(home=store.folder)
