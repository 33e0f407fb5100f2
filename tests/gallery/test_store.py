"""The gallery on disk and its search, on random vectors, against a brute force."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.gallery.vectors import (
    QUERIES,
    VECTORS,
    WIDTH,
    add,
    assert_exact,
    create,
    paths_in,
    remove,
)
from vehreid.errors import InputError
from vehreid.gallery import approximate
from vehreid.gallery.database import DATABASE
from vehreid.gallery.entries import Entry
from vehreid.gallery.search import Searcher
from vehreid.gallery.store import GalleryStore


@pytest.fixture
def store(tmp_path):
    return create(tmp_path / "a gallery?#%")


def test_search_follows_what_others_add_and_remove(store):
    searcher, other = Searcher(store), GalleryStore(store.folder)
    assert searcher.search(QUERIES[:2], 5) == [[], []]
    add(other, range(3))
    assert_exact(searcher, range(3))
    add(other, range(3, 500))
    assert_exact(searcher, range(500))
    assert remove(other, range(10, 500)) == 490
    assert_exact(searcher, range(10))
    add(other, [499])
    assert_exact(searcher, [*range(10), 499], top=10**12)


def test_neither_a_path_nor_contents_are_added_twice(store):
    add(store, range(3))
    entries = [Entry("/0", b"new", ""), Entry("/new", b"1", ""), Entry("/3", b"3", "")]
    assert store.add(entries, VECTORS[:3]) == ["/3"]


@pytest.mark.parametrize("index_type", ["IVF8,Flat", "IVF8,SQ8", "HNSW16", "PCA16,IVF8,SQ8"])
def test_an_approximate_index_is_left_alone_until_much_has_changed(store, index_type):
    approximate.choose_type(store, index_type)
    searcher, file = Searcher(store), store.folder / approximate.FILE
    add(store, range(100))
    assert not file.exists()
    assert_exact(searcher, range(100))

    add(store, range(100, 1200))
    built = file.read_bytes()
    add(store, range(1200, 1300))
    remove(store, range(600))
    approximate.refresh(store)
    assert file.read_bytes() == built
    assert_exact(searcher, range(600, 1300), effort=500)

    add(store, range(1300, 1700))
    assert len(approximate.read(store)[1]) == 1100
    assert_exact(searcher, range(600, 1700), effort=500)


def test_padding_is_never_taken_for_the_last_image(store):
    approximate.choose_type(store, "IVF16,Flat")
    add(store, range(1000))
    index, _ = approximate.read(store)
    index.nprobe = 1
    expected = index.search(QUERIES, 1000)[1]
    assert (expected[:, -1] == -1).all()
    for matches, rows in zip(Searcher(store).search(QUERIES, 1000, 1), expected, strict=True):
        assert sorted(m.path for m in matches) == sorted(f"/{row}" for row in rows if row >= 0)


def test_an_index_that_cannot_be_trained_yet_leaves_search_exact(store):
    approximate.choose_type(store, "IVF2048,Flat")
    add(store, range(1000))
    assert_exact(Searcher(store), range(1000))


def test_the_type_can_change_and_a_bad_one_changes_nothing(store):
    approximate.choose_type(store, "HNSW8")
    add(store, range(1000))
    with pytest.raises(InputError, match="no index of type 'Fast'"):
        approximate.choose_type(store, "Fast")
    assert store.settings().index_type == "HNSW8"
    approximate.choose_type(store, "Flat")
    assert_exact(Searcher(store), range(1000), effort=1)


def test_refusals(store, tmp_path):
    with pytest.raises(InputError, match="another model"):
        create(store.folder, "other")
    with pytest.raises(InputError, match="not a gallery"):
        GalleryStore(tmp_path)
    with pytest.raises(InputError, match="holds other files"):
        create(tmp_path)
    for vectors in (np.full((1, WIDTH), np.nan), np.zeros((1, 3))):
        with pytest.raises(InputError, match="finite numbers"):
            store.add([Entry("/0", b"0", "")], vectors)


# Adds rows ten at a time, each vector filled with its row's number. It can die within a batch,
# which is wide enough to have overflowed SQLite's cache into the file by then.
WRITER = """
import os, signal, sys
from pathlib import Path
import numpy as np
from vehreid.gallery.entries import Entry
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Settings

start, stop, width, fatal = map(int, sys.argv[2:])

class Fatal(Entry):
    def __iter__(self):  # as it is written
        if self.path == f"/{fatal}":
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__iter__()

print("ready", flush=True)
sys.stdin.read()
store = GalleryStore(Path(sys.argv[1]), Settings(model="model", width=width))
for first in range(start, stop, 10):
    rows = range(first, first + 10)
    entries = [Fatal(f"/{row}", b"%d" % row) for row in rows]
    print(len(store.add(entries, np.outer(rows, np.ones(width)))), flush=True)
"""


def run_writers(folder, *jobs):
    """Start them at the same moment. Returns each one's exit code, and how many it added."""
    commands = [[sys.executable, "-c", WRITER, folder, *map(str, job)] for job in jobs]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen(command, **pipes) for command in commands]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    counts = [sum(map(int, writer.stdout)) for writer in writers]
    return [writer.wait() for writer in writers], counts


def assert_holds(folder, rows):
    store = GalleryStore(folder)
    paths, vectors = paths_in(store), np.concatenate([block for _, block in store.blocks()])
    assert sorted(paths) == sorted(f"/{row}" for row in rows)
    assert ([int(path[1:]) for path in paths] == vectors.T).all()


def test_kill_9_within_a_write_loses_nothing_that_was_added(tmp_path):
    assert run_writers(tmp_path, (0, 40, 100_000, 29)) == ([-signal.SIGKILL], [20])
    assert (tmp_path / f"{DATABASE}-journal").exists()
    assert_holds(tmp_path, range(20))
    assert run_writers(tmp_path, (0, 40, 100_000, -1)) == ([0], [20])
    assert_holds(tmp_path, range(40))


def test_writers_at_once_make_one_gallery_with_each_image_once(tmp_path):
    jobs = [(start, start + 400, WIDTH, -1) for start in (0, 0, 200)]
    codes, counts = run_writers(tmp_path / "new", *jobs)
    assert (codes, sum(counts)) == ([0, 0, 0], 600)
    assert_holds(tmp_path / "new", range(600))
