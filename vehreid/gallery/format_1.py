"""Reading the galleries of releases 0.1 and 0.2, which had checksums for their vectors alone."""

import os
import sqlite3
import zlib
from pathlib import Path

from pydantic import ValidationError

from vehreid.gallery.entries import Entry, Names
from vehreid.gallery.tables import Settings

SCHEMA = {
    "CREATE TABLE settings (json TEXT NOT NULL)",
    "CREATE TABLE images (id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE, "
    "digest BLOB NOT NULL UNIQUE, stamp TEXT NOT NULL)",
    "CREATE TABLE vectors (id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE, "
    "crc INTEGER NOT NULL, vector BLOB NOT NULL)",
    "CREATE TABLE sqlite_sequence(name,seq)",
}


def read_settings(database: sqlite3.Connection, folder: Path, count: int, last_id: int) -> Settings:
    (text,) = database.execute("SELECT json FROM settings").fetchone() or [""]
    query = "SELECT CAST(total(seq) AS INTEGER) FROM sqlite_sequence"  # removed images' ids too
    last_id = max(last_id, database.execute(query).fetchone()[0])
    try:
        settings = Settings.model_validate_json(text)
    except ValidationError:
        raise sqlite3.DatabaseError("its settings cannot be read") from None
    return settings.model_copy(update={"home": folder, "count": count, "last_id": last_id})


def read_names(database: sqlite3.Connection, image: int) -> Names | None:
    """SQLite's indexes hold a second copy of each path and digest, which stands for a checksum."""
    query = (
        "SELECT path, digest, CAST(stamp AS BLOB) FROM images AS own WHERE id = ?1 "
        "AND ?1 = (SELECT id FROM images WHERE path = own.path) "
        "AND ?1 = (SELECT id FROM images WHERE digest = own.digest)"
    )
    match database.execute(query, [image]).fetchone():
        case (bytes(path), bytes(digest), bytes(stamp)):
            return [Entry(os.fsdecode(path), digest, os.fsdecode(stamp))]
    return None


def read_vector(database: sqlite3.Connection, image: int) -> bytes | None:
    match database.execute("SELECT crc, vector FROM vectors WHERE id = ?", [image]).fetchone():
        case (crc, bytes(vector)) if zlib.crc32(vector) == crc:
            return vector
    return None
