"""Connecting to a gallery's SQLite file, and telling its damage from other failures."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from vehreid.errors import InputError

DATABASE = "gallery.sqlite"
PATIENCE = 600  # seconds to wait for another process's transaction

_NO_FAULT_OF_THE_FILE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}
# A damaged length can ask for any amount of memory, and SQLite's message may quote damaged text.
FAILURES = (sqlite3.DatabaseError, UnicodeDecodeError, MemoryError)


class DamagedError(InputError):
    def __init__(self, folder: Path, cause: object, way_out: str) -> None:
        super().__init__(f"The gallery {folder} is damaged: {cause}. {way_out}")
        self.cause = cause


class UnusableError(InputError):
    """Such as a full disk, or a gallery that may not be written."""


@contextmanager
def connected(file: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    """Commits, or after an error rolls back. "rw" is read-only if the file allows no more."""
    try:
        address = f"{file.as_uri()}?mode={mode}"
        database = sqlite3.connect(address, PATIENCE, isolation_level=None, uri=True)
        database.text_factory = bytes
        with closing(database), database:
            yield database
    except FAILURES as error:
        if is_damage(error):
            way_out = "`vehreid repair` saves all that is intact."
            raise DamagedError(file.parent, error, way_out) from None
        raise UnusableError(f"The gallery {file.parent} cannot be used: {error}") from None


@contextmanager
def passing_over_damage() -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        if not is_damage(error):
            raise


def is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF not in _NO_FAULT_OF_THE_FILE


def version_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def schema_of(database: sqlite3.Connection) -> set[str]:
    rows = database.execute("SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE sql IS NOT NULL")
    return {sql.decode() for (sql,) in rows.fetchall()}


def require(condition: object, damage: str) -> None:
    if not condition:
        raise sqlite3.DatabaseError(damage)
