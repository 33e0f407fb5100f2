"""A gallery that release 0.2.0 wrote. That of 0.1.0 is in tests/inference/test_format_1.py."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import vehreid
from tests.gallery.vectors import bits_to_flip, execute, flipped, paths_in
from tests.inference.tiny import blotches
from vehreid.errors import InputError
from vehreid.gallery.database import DATABASE
from vehreid.gallery.store import GalleryStore

OLD = Path(__file__).with_name("release_0_2.sqlite").read_bytes()
PHOTOS = Path(__file__).with_name("release_0_2_photos")  # each Pillow writes other bytes
MODEL = Path(__file__).parents[1] / "inference/format_1/gallery/model.safetensors"
# What 0.2.0 itself answered to blotches(0).
DISTANCES = {
    "/tmp/photos/0000.png": 0,
    "/tmp/photos/café \udcff.png": 1.200198,
    "/tmp/photos/0005.png": 1.328535,
    "/tmp/photos/0007.png": 1.341795,
    "/tmp/photos/0004.png": 1.351307,
    "/tmp/photos/0003.png": 1.356818,
    "/tmp/photos/0001.png": 1.729498,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "gallery").mkdir()
    (tmp_path / "gallery" / DATABASE).write_bytes(OLD)
    shutil.copy(MODEL, tmp_path / "gallery")
    return tmp_path / "gallery"


def assert_whole(gallery):
    (result,) = gallery.search(blotches(0), threshold=2)
    assert {m.path: m.distance for m in result.matches} == pytest.approx(DISTANCES, abs=1e-4)
    assert (len(gallery), gallery.threshold()) == (7, 0.7278468608856201)


def test_it_opens_whole_and_its_threshold_is_not_called_a_bound(folder):
    gallery = vehreid.Gallery(folder, device="cpu")
    assert_whole(gallery)
    assert execute(folder, "PRAGMA user_version") == [(2,)]
    assert GalleryStore(folder).settings().index_type == "HNSW8"
    assert gallery.search(blotches(0))[0].false_match_rate is None
    indexed = gallery.add(sorted(PHOTOS.iterdir()))
    assert (indexed.added, indexed.moved) == (1, 5)


def test_one_that_may_not_be_written_is_searched_and_left_alone(folder):
    # A later "write version" makes SQLite refuse writes, even those of root.
    (folder / DATABASE).write_bytes(read_only := OLD[:18] + b"\x03" + OLD[19:])
    gallery = vehreid.Gallery(folder, device="cpu")
    assert_whole(gallery)
    with pytest.raises(InputError, match="readonly"):
        gallery.remove("/tmp/photos")
    assert (folder / DATABASE).read_bytes() == read_only


# Dies once so many pages of the new database have been written over the old one.
UPGRADER = """
import os, signal, sqlite3, sys
from functools import partial
from pathlib import Path
from vehreid.gallery.store import GalleryStore

def die(status, remaining, total):
    if total - remaining >= min(int(sys.argv[2]), total):
        os.kill(os.getpid(), signal.SIGKILL)

class Connection(sqlite3.Connection):
    def backup(self, target):
        target.execute("PRAGMA cache_size = 1")
        super().backup(target, pages=1, progress=die)

sqlite3.connect = partial(sqlite3.connect, factory=Connection)
GalleryStore(Path(sys.argv[1]))
"""


@pytest.mark.parametrize(("pages", "written"), [(1, False), (6, True), (99, True)])
def test_a_kill_during_the_upgrade_loses_nothing(folder, pages, written):
    upgrader = subprocess.run([sys.executable, "-c", UPGRADER, folder, str(pages)])
    assert upgrader.returncode == -signal.SIGKILL
    assert ((folder / DATABASE).read_bytes() != OLD) == written
    assert_whole(vehreid.Gallery(folder, device="cpu"))


def test_the_upgrade_puts_no_checksum_on_a_damaged_path_or_vector(folder):
    def contents():
        store = GalleryStore(folder)
        return paths_in(store), [vectors.tobytes() for _, vectors in store.blocks()]

    expected, refused = contents(), 0
    in_a_path = [
        8 * (start + 14) for start in (OLD.find(b"/tmp/photos"), OLD.rfind(b"/tmp/photos"))
    ]
    for bit in [*in_a_path, *bits_to_flip(OLD, 100)]:
        (folder / DATABASE).write_bytes(flipped(OLD, bit))
        try:
            assert contents() == expected
        except InputError:
            refused += 1
    assert 10 < refused < 100
