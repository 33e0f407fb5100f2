"""A damaged gallery gives the right answer, or says that it is damaged and what to do."""

import os
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

import vehreid
from tests.gallery.vectors import (
    QUERIES,
    VECTORS,
    add,
    assert_exact,
    bits_to_flip,
    create,
    execute,
    flipped,
    paths_in,
    remove,
)
from tests.inference.tiny import blotches
from vehreid.errors import InputError
from vehreid.gallery import approximate
from vehreid.gallery.calibration import Calibration
from vehreid.gallery.database import DATABASE
from vehreid.gallery.rewriting import rewrite
from vehreid.gallery.search import Searcher
from vehreid.gallery.store import GalleryStore

ROWS = [*range(50), *range(150, 240)]
CALIBRATION = Calibration(false_match_rate=0.1, confidence=0.9, thresholds=((99, 0.5),))
WAYS_OUT = "vehreid repair|index into a new folder|readonly database"


def search(store):
    assert_exact(Searcher(store), ROWS, top=len(ROWS), queries=QUERIES[:1])


def list_all(store):
    assert (store.count(), paths_in(store)) == (len(ROWS), [f"/{row}" for row in ROWS])
    assert store.settings().calibration == CALIBRATION


def change(store):
    assert add(store, range(200, 260)) == [f"/{row}" for row in range(240, 260)]
    assert remove(store, range(100, 230)) == 80
    assert_exact(Searcher(store), [*range(50), *range(230, 260)], top=80, queries=QUERIES[:1])


def embed(settings, names):
    return VECTORS[int(names[0].path[1:])]


def assert_repairable(folder, rows):
    """Whatever a repair cannot save, it counts."""
    try:
        repaired = rewrite(folder / DATABASE, embed)
    except InputError as error:
        assert pytest.RaisesExc(match=WAYS_OUT).matches(error)
        return "beyond repair"
    store = GalleryStore(folder)
    kept = [int(path[1:]) for path in paths_in(store)]
    assert set(kept) <= set(rows) and len(kept) + repaired.nameless == len(rows)
    if kept:
        assert_exact(Searcher(store), kept, top=len(rows), queries=QUERIES[:1])
    return "repaired with a loss" if repaired.nameless else "repaired whole"


def flip_bits(folder, use, count, with_index):
    store = create(folder)
    store.change_settings(calibration=CALIBRATION, index_type="SQ8" if with_index else "Flat")
    add(store, range(250))
    if with_index:
        approximate._build(store, "SQ8")
    remove(store, [*range(50, 150), *range(240, 250)])
    whole, outcomes = (folder / DATABASE).read_bytes(), Counter()
    for bit in bits_to_flip(whole, count):
        (folder / DATABASE).write_bytes(flipped(whole, bit))
        try:
            use(GalleryStore(folder))
            outcomes["right"] += 1
        except InputError as error:
            assert pytest.RaisesExc(match=WAYS_OUT).matches(error)
            (folder / DATABASE).write_bytes(flipped(whole, bit))
            outcomes[assert_repairable(folder, ROWS)] += 1
    return outcomes


@pytest.mark.parametrize(
    ("use", "with_index"), [(search, False), (search, True), (list_all, False), (change, False)]
)
def test_no_flipped_bit_in_the_database_gives_a_wrong_answer(tmp_path, use, with_index):
    outcomes = flip_bits(tmp_path, use, 60, with_index)
    assert 20 < outcomes["right"] < 60
    assert outcomes["beyond repair"] < 10


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM keys WHERE id = 2",
        "UPDATE spare_keys SET id = 1 WHERE id = 2",
        "DELETE FROM settings",
        "UPDATE settings SET content = replace(content, '0.5', '0.7')",
        "PRAGMA user_version = 0",
    ],
)
def test_what_is_stored_twice_is_mended_unasked(tmp_path, statement):
    store = create(tmp_path)
    store.change_settings(calibration=CALIBRATION)
    add(store, range(3))
    execute(tmp_path, statement)
    assert (remove(store, [1]), paths_in(store)) == (1, ["/0", "/2"])
    assert store.settings().calibration == CALIBRATION


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 3", "its format, 3, needs a newer vehreid"),
        ("UPDATE vectors SET content = zeroblob(64) WHERE id = 2", "of /1 does not match"),
        ("UPDATE vectors SET content = 5", "damaged.*checksum"),
        ("UPDATE vectors SET id = 7 WHERE id = 3", "of /2 does not match"),
        ("DELETE FROM vectors WHERE id = 3", "of /2 does not match"),
        ("DELETE FROM images WHERE id = 3", "1 of its paths cannot be read"),
        ("CREATE TRIGGER t AFTER INSERT ON images BEGIN DELETE FROM vectors; END", "new folder"),
        ("DROP TABLE vectors", "new folder"),
    ],
)
def test_an_altered_database_is_refused(tmp_path, statement, message):
    add(create(tmp_path), range(3))
    execute(tmp_path, statement)
    with pytest.raises(InputError, match=message):
        Searcher(GalleryStore(tmp_path)).search(QUERIES, 5)


def test_a_table_that_points_at_the_pages_of_another_is_not_believed(tmp_path):
    add(create(tmp_path), range(3))
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database, database:
        database.execute("PRAGMA writable_schema = ON")
        database.execute("UPDATE sqlite_master SET rootpage = rootpage - 1 WHERE name = 'vectors'")
    assert assert_repairable(tmp_path, range(3)) == "repaired whole"


@pytest.mark.parametrize("length", [0, 50, 5000, 30_000])
def test_a_cut_database_is_refused_and_not_started_afresh(tmp_path, length):
    add(create(tmp_path), range(500))
    (tmp_path / "model.onnx").touch()
    os.truncate(tmp_path / DATABASE, length)
    for opening in (GalleryStore, create):
        with pytest.raises(InputError, match="damaged"):
            opening(tmp_path)


def test_a_damaged_approximate_index_is_built_again(tmp_path):
    store, file = create(tmp_path), tmp_path / approximate.FILE
    approximate.choose_type(store, "SQ8")
    add(store, range(1000))
    whole, random = file.read_bytes(), np.random.default_rng(0)
    bits = [*random.integers(8 * 160, size=12), *random.integers(8 * len(whole), size=12)]
    for damaged in (*(flipped(whole, int(bit)) for bit in bits), whole[:500], b""):
        file.write_bytes(damaged)
        approximate.refresh(store)
        assert_exact(Searcher(store), range(1000), queries=QUERIES[:3])
        assert len(approximate.read(store)[1]) == 1000


def test_a_damaged_model_is_named_and_index_copies_it_in_again(gallery, paths, tmp_path):
    file, expected = gallery.folder / "model.safetensors", gallery.search(paths[0])
    whole, random = file.read_bytes(), np.random.default_rng(0)
    header = 8 + int.from_bytes(whole[:8], "little")
    for bit in [*random.integers(8 * header, size=60), *random.integers(8 * len(whole), size=20)]:
        file.write_bytes(flipped(whole, int(bit)))
        try:
            assert vehreid.Gallery(gallery.folder, device="cpu").search(paths[0]) == expected
        except InputError as error:
            assert "copies it in again" in str(error)
    vehreid.Gallery(gallery.folder, tmp_path / "model.safetensors")
    assert file.read_bytes() == whole


def test_a_damaged_export_gives_way_to_the_model_file(gallery, paths):
    (gallery.folder / "model.onnx").write_bytes(b"damaged")
    assert vehreid.Gallery(gallery.folder).search(paths[0])[0].matches[0].path == str(paths[0])


def test_repair_embeds_again_and_counts_what_it_cannot(gallery, paths):
    execute(gallery.folder, "UPDATE vectors SET checksum = 0 WHERE id IN (1, 2)")
    execute(gallery.folder, "UPDATE images SET checksum = 0 WHERE id = 3")
    blotches(99).save(paths[1])
    repaired = vehreid.Gallery.repair(gallery.folder, "cpu")
    assert vars(repaired) == {"embedded": 1, "lost": [str(paths[1])], "nameless": 1}
    assert gallery.search(blotches(0), threshold=1e-4)[0].matches[0].path == str(paths[0])
    assert (gallery.folder / "damaged.sqlite").read_bytes().count(bytes(paths[2])) == 1
    assert (gallery.add(paths).added, len(gallery)) == (2, 6)
