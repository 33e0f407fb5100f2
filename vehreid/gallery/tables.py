"""The gallery's format. Nothing read from it is believed on SQLite's word alone.

A checksum, which covers the row's table and id, shows that a row is right. It cannot show that
a row is absent, so each question of that kind is put to two tables, and their answers must agree.
An id is never used twice and its vector never changes, so what was built from ids stays true.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt
from xxhash import xxh3_64_intdigest

from vehreid.config import Config
from vehreid.gallery.calibration import Calibration
from vehreid.gallery.database import passing_over_damage, require, schema_of
from vehreid.gallery.entries import Entry, Names

Vectors = NDArray[np.float32]
Ids = NDArray[np.int64]

FORMAT_VERSION = 2
EXACT = "Flat"
FLOAT = np.dtype("<f4")

_SETTINGS = "settings", "spare_settings"
_KEYS = "keys", "spare_keys"  # from the hash of a path or a digest to the image's id
_SEEDS = {table: n << 56 for n, table in enumerate((*_SETTINGS, "images", "vectors"))}
_SCHEMA = (
    *(
        f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, checksum INTEGER, content BLOB)"
        for table in _SEEDS
    ),
    *(
        f"CREATE TABLE {table} (key INTEGER, id INTEGER, PRIMARY KEY (key, id)) WITHOUT ROWID"
        for table in _KEYS
    ),
)
_VALUES_AT_ONCE = 900  # in one statement


class Settings(Config):
    model: str  # its digest
    width: int = Field(ge=1, le=2**23)
    index_type: str = EXACT
    calibration: Calibration | None = None
    home: Path | None = None  # where the gallery lay when its paths were written
    time_kind: str | None = None  # times of different kinds cannot be compared
    count: NonNegativeInt = 0
    last_id: NonNegativeInt = 0
    edits: NonNegativeInt = 0  # grows whenever an image is renamed, relabelled or removed


class Tables:
    """A gallery within one transaction. Damage is a `sqlite3.DatabaseError`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        # Views and triggers would be code from the file, so nothing but ours is accepted.
        require(schema_of(database) == set(_SCHEMA), "its tables are not a gallery's")
        self.settings = self._read_settings()

    @classmethod
    def create(cls, database: sqlite3.Connection, settings: Settings) -> Self:
        for statement in (*_SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}"):
            database.execute(statement)
        _write_settings(database, settings)
        return cls(database)

    def change_settings(self, **changes: object) -> None:
        self.settings = self.settings.model_copy(update=changes)
        _write_settings(self.database, self.settings)

    def find(self, keys: Iterable[str | bytes]) -> dict[int, Names]:
        """The images with these paths or digests, and rarely one whose hash is the same."""
        hashes = sorted(set(map(_hash, keys)))
        found, spare = (self._select(f"SELECT id FROM {t} WHERE key", hashes) for t in _KEYS)
        require(found == spare, "its index of paths contradicts itself")
        ids = list(dict.fromkeys(image for (image,) in found))
        images = self.contents("images", ids)
        require(len(images) == len(ids), "an image's record is lost")
        return {image: parse_names(content) for image, content in images.items()}

    def images(self, after: int = 0) -> dict[int, Names]:
        query = "SELECT * FROM images WHERE id > ? ORDER BY id"
        images = _verified("images", self.database.execute(query, [after]).fetchall())
        expected = self._count("vectors", after) if after else self.settings.count
        require(len(images) == expected, "an image's record is lost")
        return {image: parse_names(content) for image, content in images.items()}

    def count(self, after: int) -> int:
        return self._count("images", after) if after else self.settings.count

    def block(self, after: int, length: int) -> tuple[Ids, Vectors]:
        """The first vectors with ids beyond this one."""
        rows = "WHERE id > ? ORDER BY id LIMIT ?"
        read = self.database.execute(f"SELECT * FROM vectors {rows}", (after, length))
        vectors = _verified("vectors", read.fetchall())
        query = f"SELECT count(*), total(id) FROM (SELECT id FROM images {rows})"
        expected = self.database.execute(query, (after, length)).fetchone()
        require((len(vectors), sum(vectors)) == expected, "its images and vectors do not pair up")
        return np.array(list(vectors), np.int64), self._stack(vectors.values())

    def fetch(self, ids: Sequence[int]) -> tuple[dict[int, bytes], Vectors]:
        """The unparsed names, and the vectors, of those that have not been removed."""
        images, vectors = self.contents("images", ids), self.contents("vectors", ids)
        require(list(images) == list(vectors), "its images and vectors do not pair up")
        return images, self._stack(vectors.values())

    def contents(self, table: str, ids: Sequence[int]) -> dict[int, bytes]:
        return _verified(table, self._select(f"SELECT * FROM {table} WHERE id", ids))

    def insert(self, image: int, names: Names, vector: bytes) -> None:
        """The caller keeps the settings' counters in step, here and in `replace`."""
        for table, content in (("images", _dump_names(names)), ("vectors", vector)):
            self._change(f"INSERT INTO {table} VALUES (?, ?, ?)", [_row(table, image, content)])
        self._change_keys(image, [], names)

    def replace(self, image: int, old: Names, new: Names) -> None:
        """An image without a name is deleted."""
        if new:
            statement = "UPDATE images SET checksum = ?2, content = ?3 WHERE id = ?1"
            self._change(statement, [_row("images", image, _dump_names(new))])
        else:
            for table in ("images", "vectors"):
                self._change(f"DELETE FROM {table} WHERE id = ?", [(image,)])
        self._change_keys(image, old, new)

    def _change_keys(self, image: int, old: Names, new: Names) -> None:
        before, after = _keys_of(old), _keys_of(new)
        dropped, added = ([(k, image) for k in keys] for keys in (before - after, after - before))
        for table in _KEYS:
            self._change(f"DELETE FROM {table} WHERE key = ? AND id = ?", dropped)
            self._change(f"INSERT INTO {table} VALUES (?, ?)", added)

    def _change(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            changed = self.database.executemany(statement, rows).rowcount
            require(changed == len(rows), "a row that was to be changed is lost")

    def _count(self, table: str, after: int) -> int:
        query = f"SELECT count(*) FROM {table} WHERE id > ?"
        return self.database.execute(query, [after]).fetchone()[0]

    def _select(self, query: str, values: Sequence[int]) -> list[Any]:
        rows: list[Any] = []
        for start in range(0, len(values), _VALUES_AT_ONCE):
            some = values[start : start + _VALUES_AT_ONCE]
            rows += self.database.execute(f"{query} IN ({','.join('?' * len(some))})", some)
        return rows

    def _stack(self, vectors: Collection[bytes]) -> Vectors:
        joined, width = b"".join(vectors), self.settings.width
        require(len(joined) == len(vectors) * width * FLOAT.itemsize, "a vector has another width")
        return np.frombuffer(joined, FLOAT).reshape(-1, width)

    def _read_settings(self) -> Settings:
        for table in _SETTINGS:
            with passing_over_damage(), suppress(KeyError, ValueError):
                return _parse_settings(self.contents(table, [FORMAT_VERSION])[FORMAT_VERSION])
        raise sqlite3.DatabaseError("its settings cannot be read")


def parse_names(content: bytes) -> Names:
    try:
        digest, names = json.loads(content.decode())
        return [Entry(path, bytes.fromhex(digest), *rest) for path, *rest in names]
    except (ValueError, TypeError):
        raise sqlite3.DatabaseError("an image's record cannot be read") from None


def _dump_names(names: Names) -> bytes:
    record = names[0].digest.hex(), [(path, *rest) for path, _, *rest in names]
    return json.dumps(record).encode()


@lru_cache(maxsize=8)  # every transaction starts with them
def _parse_settings(content: bytes) -> Settings:
    return Settings.model_validate(json.loads(content))


def _write_settings(database: sqlite3.Connection, settings: Settings) -> None:
    content = json.dumps(settings.model_dump(), default=str).encode()
    for table in _SETTINGS:
        row = _row(table, FORMAT_VERSION, content)
        database.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", row)


def _row(table: str, row_id: int, content: bytes) -> tuple[int, int, bytes]:
    checksum = xxh3_64_intdigest(content, _SEEDS[table] + row_id)
    return row_id, checksum >> 1, content  # SQLite's integers have a sign


def _verified(table: str, rows: list[Any]) -> dict[int, bytes]:
    """Not a cursor: one that an error leaves half read would keep the database locked."""
    contents, seed = {}, _SEEDS[table]
    for row_id, checksum, content in rows:
        if type(content) is not bytes or xxh3_64_intdigest(content, seed + row_id) >> 1 != checksum:
            raise sqlite3.DatabaseError(f"one of its {table} does not match its checksum")
        contents[row_id] = content
    return contents


def _keys_of(names: Names) -> set[int]:
    return {_hash(key) for entry in names for key in (entry.path, entry.digest)}


def _hash(key: str | bytes) -> int:
    content = key.encode(errors="surrogatepass") if isinstance(key, str) else key
    return xxh3_64_intdigest(content) >> 1
