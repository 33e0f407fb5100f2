"""A gallery's vectors and file names, in SQLite, whose transactions survive crashes and rivals.

An id is never used twice and its vector never changes, so what was built from ids stays true.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from vehreid.config import Config
from vehreid.errors import InputError
from vehreid.files import remove_partials
from vehreid.gallery.calibration import Calibration

Vectors = NDArray[np.float32]
Ids = NDArray[np.int64]

FORMAT_VERSION = 1
DATABASE = "gallery.sqlite"
EXACT = "Flat"
PATIENCE = 600  # seconds to wait for another process's transaction
BLOCK_SIZE = 2**20  # vector elements read at once

_FLOAT = np.dtype("<f4")
# Paths are bytes, since a file name need not be UTF-8.
_SCHEMA = (
    "CREATE TABLE settings (json TEXT NOT NULL)",
    "CREATE TABLE images (id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE, "
    "digest BLOB NOT NULL UNIQUE, stamp TEXT NOT NULL)",
    "CREATE TABLE vectors (id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE, "
    "crc INTEGER NOT NULL, vector BLOB NOT NULL)",
)


class Settings(Config):
    model: str  # its digest
    width: int = Field(ge=1, le=2**23)
    index_type: str = EXACT
    calibration: Calibration | None = None


class Entry(NamedTuple):
    path: str
    digest: bytes  # of the file's contents
    stamp: str  # while the file's is the same, so are its contents


class GalleryStore:
    def __init__(self, folder: Path, new: Settings | None = None) -> None:
        """Open a gallery. Given `new`, make one if there is none, and refuse another model's."""
        self.folder = folder.absolute()
        if new:
            self._create(new)
        elif not (folder / DATABASE).is_file():
            raise InputError(f"{folder} is not a gallery. `vehreid index` makes one.")
        settings = self.settings()
        self.model, self.width = settings.model, settings.width
        if new:
            self.require_model(new.model)

    def require_model(self, digest: str) -> None:
        if digest != (own := self.settings().model):
            raise InputError(
                f"{self.folder} holds the vectors of another model ({own:.12}, not {digest:.12}), "
                "and the two cannot be compared. Index into a new folder."
            )

    def settings(self) -> Settings:
        with self._transaction() as database:
            return _read_settings(database)

    def change_settings(self, **changes: object) -> None:
        with self._transaction(write=True) as database:
            settings = _read_settings(database).model_copy(update=changes)
            database.execute("UPDATE settings SET json = ?", [settings.model_dump_json()])

    def count(self, after: int = 0) -> int:
        """How many images have ids beyond this one."""
        condition = f"WHERE id > {after:d}" if after else ""  # without one, no row is read
        with self._transaction() as database:
            return database.execute(f"SELECT count(*) FROM images {condition}").fetchone()[0]

    def paths(self) -> list[str]:
        with self._transaction() as database:
            rows = database.execute("SELECT CAST(path AS BLOB) FROM images ORDER BY id")
            return [os.fsdecode(path) for (path,) in rows]

    def by_path(self, paths: Iterable[str]) -> dict[str, Entry]:
        return {entry.path: entry for entry in self._entries("path", map(os.fsencode, paths))}

    def by_digest(self, digests: Iterable[bytes]) -> dict[bytes, Entry]:
        return {entry.digest: entry for entry in self._entries("digest", digests)}

    def add(self, entries: Sequence[Entry], vectors: Vectors) -> list[str]:
        """Returns the paths of those that were new, both in path and in contents."""
        if vectors.shape != (len(entries), self.width) or not np.isfinite(vectors).all():
            raise InputError(f"{self.folder} takes {self.width} finite numbers for each image.")
        added = []
        with self._transaction(write=True) as database:
            for (path, digest, stamp), vector in zip(entries, vectors, strict=True):
                image = database.execute(
                    "INSERT OR IGNORE INTO images VALUES (NULL, ?, ?, ?)",
                    (os.fsencode(path), digest, stamp),
                )
                if image.rowcount:
                    blob = vector.astype(_FLOAT).tobytes()
                    row = image.lastrowid, zlib.crc32(blob), blob
                    database.execute("INSERT INTO vectors VALUES (?, ?, ?)", row)
                    added.append(path)
        return added

    def update(self, entries: Iterable[Entry]) -> None:
        """Give known contents a new path or stamp."""
        with self._transaction(write=True) as database:
            database.executemany(
                "UPDATE OR IGNORE images SET path = ?, stamp = ? WHERE digest = ?",
                ((os.fsencode(path), stamp, digest) for path, digest, stamp in entries),
            )

    def remove(self, paths: Iterable[str]) -> int:
        """Remove these files, and all that lies below these folders. Returns how many went."""
        folders = ((path, path.rstrip(os.sep) + os.sep) for path in paths)
        with self._transaction(write=True) as database:
            return database.executemany(
                "DELETE FROM images WHERE path = ? OR path >= ? AND path < ?",
                ((os.fsencode(path), *_range_below(folder)) for path, folder in folders),
            ).rowcount

    def blocks(self, after: int = 0, size: int = BLOCK_SIZE) -> Iterator[tuple[Ids, Vectors]]:
        """The vectors with ids beyond this one, in order. Writers get a turn between blocks."""
        query = "SELECT id, crc, vector FROM vectors WHERE id > ? ORDER BY id LIMIT ?"
        while True:
            with self._transaction() as database:
                rows = database.execute(query, (after, size // self.width + 1)).fetchall()
                vectors = self._decode(rows)
            if not rows:
                return
            yield np.array([row[0] for row in rows]), vectors
            after = rows[-1][0]

    def fetch(self, ids: Iterable[int]) -> tuple[list[str], Vectors]:
        """The paths and vectors of those that have not been removed."""
        query = "SELECT CAST(path AS BLOB), crc, vector FROM images JOIN vectors USING (id)"
        with self._transaction() as database:
            rows = _select_each(database, f"{query} WHERE id = ?", ids)
            return [os.fsdecode(row[0]) for row in rows], self._decode(rows)

    @contextmanager
    def writing_files(self) -> Iterator[None]:
        """For the files beside the database: one writer at a time, who clears up after the dead."""
        with FileLock(self.folder / ".lock"):
            remove_partials(self.folder)
            yield

    def _entries(self, column: str, values: Iterable[bytes]) -> list[Entry]:
        query = f"SELECT CAST(path AS BLOB), digest, stamp FROM images WHERE {column} = ?"
        with self._transaction() as database:
            rows = _select_each(database, query, values)
        return [Entry(os.fsdecode(path), digest, stamp) for path, digest, stamp in rows]

    def _decode(self, rows: list[Any]) -> Vectors:
        length = self.width * _FLOAT.itemsize
        for _, crc, blob in rows:
            if not isinstance(blob, bytes) or len(blob) != length or zlib.crc32(blob) != crc:
                raise sqlite3.DatabaseError("a vector does not match its checksum")
        return np.frombuffer(b"".join(row[2] for row in rows), _FLOAT).reshape(-1, self.width)

    def _create(self, settings: Settings) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        names = [file.name for file in self.folder.glob("[!.]*")]
        if names and DATABASE not in names:
            raise InputError(f"{self.folder} holds other files. A gallery needs its own folder.")
        with self._connection("rwc") as database:
            if _tables(database):
                return
            database.execute("BEGIN IMMEDIATE")
            if not _tables(database):  # or a rival was quicker
                if any(self.folder.glob("model.*")):
                    raise sqlite3.DatabaseError(f"{DATABASE} has been emptied")
                for statement in (*_SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}"):
                    database.execute(statement)
                database.execute("INSERT INTO settings VALUES (?)", [settings.model_dump_json()])

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._connection("rw") as database:  # read-only, if that is all the file allows
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(f"{self.folder}: its format, {version}, needs a newer vehreid.")
            # Views and triggers would be code from the file, so nothing but ours is accepted.
            if _tables(database) != set(_SCHEMA):
                raise sqlite3.DatabaseError("its tables are not a gallery's")
            yield database

    @contextmanager
    def _connection(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{(self.folder / DATABASE).as_uri()}?mode={mode}"
        try:
            database = sqlite3.connect(address, PATIENCE, isolation_level=None, uri=True)
            with closing(database), database:  # which commits, or after an error rolls back
                database.execute("PRAGMA foreign_keys = ON")
                yield database
        except sqlite3.OperationalError as error:  # such as a full disk
            raise InputError(f"The gallery {self.folder} cannot be used: {error}") from None
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise InputError(f"The gallery {self.folder} is damaged: {error}") from None


def _tables(database: sqlite3.Connection) -> set[str]:
    rows = database.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
    return {sql for (sql,) in rows} - {"CREATE TABLE sqlite_sequence(name,seq)"}


def _read_settings(database: sqlite3.Connection) -> Settings:
    (text,) = database.execute("SELECT json FROM settings").fetchone() or [""]
    try:
        return Settings.model_validate_json(text)
    except ValidationError:
        raise sqlite3.DatabaseError("its settings cannot be read") from None


def _select_each(database: sqlite3.Connection, query: str, keys: Iterable[object]) -> list[Any]:
    return [row for key in keys for row in database.execute(query, [key])]


def _range_below(folder: str) -> tuple[bytes, bytes]:
    """Sorted paths that start with `folder` lie from the first of these up to the second."""
    start = os.fsencode(folder)
    return start, start[:-1] + bytes([start[-1] + 1])
