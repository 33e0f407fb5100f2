"""Writing a gallery's database afresh from its intact rows, to upgrade it or to repair it."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from vehreid.gallery import format_1
from vehreid.gallery.database import (
    FAILURES,
    DamagedError,
    connected,
    is_damage,
    passing_over_damage,
    require,
    schema_of,
    version_of,
)
from vehreid.gallery.entries import Names
from vehreid.gallery.tables import FLOAT, Settings, Tables, Vectors, parse_names

Embed = Callable[[Settings, Names], Vectors | None]  # an image's vector, if its file is still there

DAMAGED = "damaged.sqlite"  # what a repair that lost images started from
BEYOND_REPAIR = "It cannot be repaired. Restore it from a backup, or index into a new folder."


@dataclass
class Repaired:
    embedded: int = 0  # images whose vectors were made again from their files
    lost: list[str] = field(default_factory=list)  # those that had neither a vector nor a file
    nameless: int = 0  # further lost images, whose paths could not be read


def rewrite(file: Path, embed: Embed | None = None, only_version: int | None = None) -> Repaired:
    """Without `embed`, nothing changes unless every image is intact.

    SQLite copies the new database over the old in one transaction, so a kill leaves one of them.
    """
    with connected(file) as old, closing(sqlite3.connect("")) as new:  # "" is a temporary file
        old.execute("BEGIN EXCLUSIVE")
        version = version_of(old)
        if only_version not in (None, version):  # a rival was quicker
            return Repaired()
        old.execute("PRAGMA locking_mode = EXCLUSIVE")  # the lock outlasts the transaction
        old.execute(f"PRAGMA user_version = {version}")  # fails now if it may not be written
        old.rollback()
        repaired = _copy(old, new, file.parent, embed)
        if repaired.lost or repaired.nameless:
            file.with_name(DAMAGED).unlink(missing_ok=True)
            with closing(sqlite3.connect(file.with_name(DAMAGED))) as kept:
                old.backup(kept)
        new.backup(old)
    return repaired


def write_copy(file: Path, copy: Path) -> None:
    with connected(file) as old, connected(copy, "rwc") as new:
        old.execute("BEGIN")
        _copy(old, new, file.parent, None)


def _copy(
    old: sqlite3.Connection, new: sqlite3.Connection, folder: Path, embed: Embed | None
) -> Repaired:
    try:
        source = _Source(old, folder)
    except FAILURES as error:
        if is_damage(error):
            raise DamagedError(folder, error, BEYOND_REPAIR) from None
        raise
    settings, repaired, kept = source.settings, Repaired(), 0
    new.text_factory = bytes
    new.execute("BEGIN")
    tables = Tables.create(new, settings)
    for image in source.ids:
        if not (names := source.names(image)):
            continue
        if not (vector := source.vector(image)):
            require(embed, f"the vector of {names[0].path} does not match its checksum")
            if not embed or (embedded := embed(settings, names)) is None:
                repaired.lost.append(names[0].path)
                continue
            vector = embedded.astype(FLOAT).tobytes()
            repaired.embedded += 1
        tables.insert(image, names, vector)
        kept += 1
    repaired.nameless = max(0, settings.count - kept - len(repaired.lost))
    require(embed or not repaired.nameless, f"{repaired.nameless:,} of its paths cannot be read")
    tables.change_settings(count=kept, edits=settings.edits + 1)
    new.commit()
    return repaired


class _Source:
    """A database of either format, read a row at a time, so that damage costs only its own rows."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database = database
        self._tables = None if schema_of(database) == format_1.SCHEMA else Tables(database)
        images, self._vectors = self._listed("images"), self._listed("vectors")
        self.ids = sorted(images | self._vectors)
        if self._tables:
            self.settings = self._tables.settings
        else:
            count = max(images.total(), self._vectors.total())
            self.settings = format_1.read_settings(database, folder, count, max([0, *images]))

    def names(self, image: int) -> Names | None:
        with passing_over_damage():
            if self._tables:
                return parse_names(self._tables.contents("images", [image]).get(image, b""))
            return format_1.read_names(self._database, image)
        return None

    def vector(self, image: int) -> bytes | None:
        with passing_over_damage():
            if self._tables:
                return self._tables.contents("vectors", [image]).get(image)
            if self._vectors[image] < 2:  # its checksum leaves out the id, which may be another's
                return format_1.read_vector(self._database, image)
        return None

    def _listed(self, table: str) -> Counter[int]:
        ids: Counter[int] = Counter()
        with passing_over_damage():
            for (image,) in self._database.execute(f"SELECT id FROM {table} NOT INDEXED"):
                ids[image] += 1
        return ids
