"""Cameras, tracks and times: where they come from, and searching by them."""

from datetime import UTC, datetime, time

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import vehreid
from tests.gallery.vectors import VECTORS, assert_exact, create, remove
from tests.inference.tiny import blotches, reference
from vehreid.errors import InputError
from vehreid.gallery import approximate, search
from vehreid.gallery.entries import Entry
from vehreid.gallery.selection import Selection


def table(folder, *lines):
    (folder / "table.csv").write_text("\n".join(lines))
    return folder / "table.csv"


def sighting(gallery, image, **wishes):
    match = gallery.search(image, **wishes)[0].matches[0]
    return match.camera, match.track, match.time


@pytest.mark.parametrize("index_type", ["Flat", "IVF16,SQ8"])
def test_a_selection_is_searched_exactly_as_the_gallery_changes(tmp_path, monkeypatch, index_type):
    def entry(row, camera):
        return Entry(f"/{row}", b"%d" % row, camera=camera, time=row if row % 5 else None)

    monkeypatch.setattr(search, "PART_SIZE", 16 * 40)
    store = create(tmp_path)
    approximate.choose_type(store, index_type)
    searcher, among = search.Searcher(store), Selection.parse(["c1", 2], 301, 1203, "a number")
    rows = [row for row in range(301, 1204) if row % 7 in (1, 2) and row % 5]
    for part in (range(1000), range(1000, 1300)):
        store.add([entry(row, str(row % 7)) for row in part], VECTORS[part])
        approximate.refresh(store)
        assert_exact(searcher, [row for row in rows if row < part.stop], effort=1, among=among)
    remove(store, range(600))
    store.rename([entry(707, "1"), entry(708, "3")])
    expected = {row for row in rows if row >= 600} - {708} | {707}
    assert_exact(searcher, sorted(expected), top=300, effort=1, among=among)


def test_labels_are_kept_until_others_are_given(gallery, paths, tmp_path):
    rows = "path,camera,track,time", "images/0000.png,North,7,1.5", "images/0001.png,,,"
    assert gallery.add(table(tmp_path, *rows)).skipped == 2
    assert sighting(gallery, paths[1]) == (None, None, None)
    paths[0].rename(tmp_path / "images" / "renamed.png")
    for _ in range(2):
        gallery.add(tmp_path / "images")
        assert sighting(gallery, blotches(0)) == ("North", "7", 1.5)
    gallery.add(table(tmp_path, "path,camera", "images/renamed.png,South"))
    assert sighting(gallery, blotches(0), camera="south") == ("South", "7", 1.5)


def test_each_copy_keeps_its_own_sighting(gallery):
    gallery.add_crops([blotches(9)] * 2, camera=[1, 2], time=[10, 20])
    assert sighting(gallery, blotches(9), camera=2) == ("2", None, 20)
    assert sighting(gallery, blotches(9), before=15) == ("1", None, 10)
    assert gallery.search(blotches(9), camera=2, before=15)[0].matches == []


def test_boxes_in_a_frame_are_images_of_their_own(gallery, tmp_path):
    Image.fromarray(np.hstack([blotches(10), blotches(11)])).save(tmp_path / "frame.png")
    rows = "path,x,y,w,h,track", "frame.png,0,0,32,48,a", "frame.png,32,0,32,48,b"
    assert gallery.add(table(tmp_path, *rows)).added == 2
    assert gallery.search(blotches(11), threshold=1e-4)[0].matches[0].track == "b"
    assert (gallery.remove(missing=True), gallery.remove(tmp_path / "frame.png")) == (0, 2)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (40_000.123456, 40_000.123456),
        ("08:15:30", time(8, 15, 30)),
        (datetime(2024, 1, 31, 8, 15, 0, 40_000), datetime(2024, 1, 31, 8, 15, 0, 40_000)),
        ("2024-01-31T09:15+01:00", datetime(2024, 1, 31, 8, 15, tzinfo=UTC)),
    ],
)
def test_a_time_comes_back_as_its_kind_and_selects_its_image(gallery, given, shown):
    gallery.add_crops(blotches(9), time=given)
    assert sighting(gallery, blotches(0), after=shown, before=given) == (None, None, shown)


def test_crops_and_vectors_from_memory_need_no_file(gallery, network):
    assert gallery.add_crops([blotches(10), np.array(blotches(11))], ["a", "b"], "c1").added == 2
    vectors = reference(network, [12, 13])
    assert gallery.add_vectors(vectors, track=np.array([4, 5])).added == 2
    assert gallery.add_vectors(vectors, track=[4, 5]).skipped == 2
    assert gallery.remove(missing=True, force=True) == 0
    found = gallery.search([blotches(number) for number in range(10, 14)], threshold=1e-4)
    assert [result.matches[0].path for result in found[:2]] == ["a", "b"]
    assert [result.matches[0].track for result in found[2:]] == ["4", "5"]
    assert gallery.add_crops(blotches(14), "a").changed == 1
    assert (gallery.remove(["b", found[2].matches[0].path]), len(gallery)) == (2, 8)


def test_several_photos_make_one_query(gallery, network, paths, tmp_path):
    queries = [tmp_path / "gone.png", paths[0], blotches(10), blotches(11)]
    joint, failed = gallery.search(queries, top=4, together=True)
    squares = cdist(reference(network, [0, 10, 11]), reference(network, range(6))) ** 2
    expected = np.sqrt(squares.mean(axis=0))
    assert [m.path for m in joint.matches] == [str(paths[row]) for row in expected.argsort()[:4]]
    assert [m.distance for m in joint.matches] == pytest.approx(np.sort(expected)[:4], abs=1e-5)
    assert (joint.together, "gone.png" in failed.error) == ([str(paths[0])], True)


def test_mistakes_are_named_and_change_nothing(gallery, tmp_path):
    gallery.add_crops(blotches(9), camera="North", time=5)
    crop, twice = blotches(10), ("path,camera", "a.png,1", "a.png,2")
    mistakes = {
        "no image from camera 'Nort'. It has North": lambda: gallery.search(crop, camera="Nort"),
        "each a number": lambda: gallery.search(crop, after="2024-01-31"),
        "No time is both": lambda: gallery.search(crop, after=9, before=1),
        "cannot be compared": lambda: gallery.add_crops(crop, time="2024-01-31 08:00"),
        "2 values of track": lambda: gallery.add_crops(crop, track=[1, 2]),
        "a name of its own": lambda: gallery.add_crops([crop, crop], ["a", "a"]),
        "unit vectors": lambda: gallery.add_vectors(2 * gallery.model.embed(crop)),
        "add_crops": lambda: gallery.add(crop),
        "line 3.*listed already": lambda: gallery.add(table(tmp_path, *twice)),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(InputError, match=message):
            mistake()
    assert len(vehreid.Gallery(gallery.folder)) == 7
