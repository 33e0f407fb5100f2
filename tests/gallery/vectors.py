"""Galleries of random vectors, and the brute force that their searches must equal."""

import sqlite3
from contextlib import closing

import numpy as np
from scipy.spatial.distance import cdist

from vehreid.gallery import approximate
from vehreid.gallery.database import DATABASE
from vehreid.gallery.entries import Entry
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Settings

WIDTH = 16
VECTORS = np.random.default_rng(0).normal(size=(3000, WIDTH)).astype(np.float32)
QUERIES = np.random.default_rng(1).normal(size=(25, WIDTH)).astype(np.float32)


def create(folder, model="model"):
    return GalleryStore(folder, Settings(model=model, width=WIDTH))


def add(store, rows):
    added = store.add([Entry(f"/{row}", b"%d" % row) for row in rows], VECTORS[list(rows)])
    approximate.refresh(store)
    return added


def remove(store, rows):
    return store.rename(forgotten=[f"/{row}" for row in rows])


def paths_in(store):
    return [entry.path for names in store.images() for entry in names]


def assert_exact(searcher, rows, top=5, queries=QUERIES, **settings):
    rows = np.array(rows)
    found = searcher.search(queries, top, **settings)
    for matches, distances in zip(found, cdist(queries, VECTORS[rows]), strict=True):
        order = np.argsort(distances)[:top]
        assert [match.path for match in matches] == [f"/{row}" for row in rows[order]]
        assert np.abs([match.distance for match in matches] - distances[order]).max() < 1e-9


def execute(folder, statement):
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        return database.execute(statement).fetchall()


def flipped(content, bit):
    damaged = bytearray(content)
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


def bits_to_flip(content, count, seed=0):
    """Half of them anywhere in use, and half in the headers of SQLite's pages."""
    random = np.random.default_rng(seed)
    used = random.choice(np.flatnonzero(np.frombuffer(content, np.uint8)), count // 2)
    pages = random.integers(len(content) // 4096, size=count // 2)
    headers = 4096 * pages + random.integers(np.where(pages, 16, 116))
    return (8 * np.concatenate([used, headers]) + random.integers(8, size=count)).tolist()
