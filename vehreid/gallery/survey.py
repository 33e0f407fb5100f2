"""Comparing images with what a gallery holds, to find the ones that need embedding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vehreid.console import track
from vehreid.gallery.disk import is_intact, look
from vehreid.gallery.entries import Entry, Names
from vehreid.gallery.store import GalleryStore


@dataclass
class Survey:
    new: list[Entry] = field(default_factory=list)
    copies: dict[bytes, Names] = field(default_factory=dict)  # of the new ones, by digest
    changed: set[str] = field(default_factory=set)  # paths that have left their old images
    moved: int = 0
    unreadable: dict[str, str] = field(default_factory=dict)

    def note_unreadable(self, entry: Entry, why: str) -> None:
        self.unreadable[entry.path] = why
        for copy in self.copies.pop(entry.digest):
            self.unreadable[copy.path] = f"{copy.path}: a copy of {why}"


def reconcile(store: GalleryStore, given: Sequence[Entry]) -> Survey:
    """Drop what has changed, follow what has moved, note copies, and list what is new.

    The entries of files need no digest and no stamp.
    """
    survey, known = Survey(), store.by_path([entry.path for entry in given])
    differing: dict[bytes, Names] = {}
    for entry in track(given, "Reading"):
        earlier = known.get(entry.path)
        try:
            if entry.has_file:
                digest, stamp = look(entry.path, earlier)
                entry = entry._replace(digest=digest, stamp=stamp)
        except OSError as error:
            survey.unreadable[entry.path] = f"{entry.path}: {error.strerror}"
            continue
        if entry == earlier or (earlier and (entry := entry.with_labels_of(earlier)) == earlier):
            continue
        differing.setdefault(entry.digest, []).append(entry)
        if earlier and entry.digest != earlier.digest:
            survey.changed.add(entry.path)

    holders, updates, left = store.by_digest(differing), list[Entry](), list[str]()
    for digest, entries in differing.items():
        if digest in holders:
            moves = _moves(holders[digest], entries, known)
            updates += [e.with_labels_of(moves.get(e.path, e)) for e in entries]
            left += [old.path for old in moves.values()]
        else:
            survey.new.append(entries[0])
            survey.copies[digest] = entries[1:]
    survey.moved = len(left)
    store.rename(updates, [*survey.changed, *left])
    return survey


def _moves(names: Names, entries: Names, known: Mapping[str, Entry]) -> dict[str, Entry]:
    """For each new path of an image, an old name whose file no longer holds it."""
    arrivals = sorted(entry.path for entry in entries if entry.path not in known)
    departures = (name for name in sorted(names) if name.has_file and not is_intact(name))
    return dict(zip(arrivals, departures, strict=False))
