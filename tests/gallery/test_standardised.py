import numpy as np
import pytest

from experiments.bench.traffic import draw_traffic
from vehreid.errors import InputError
from vehreid.gallery.entries import Entry
from vehreid.gallery.selection import Selection
from vehreid.gallery.standardised import StandardisedSearcher
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Settings


def test_a_vehicle_is_found_in_a_camera_whose_look_drowns_it(tmp_path):
    vectors, camera, _, vehicle = draw_traffic(np.full(200, 2), 2)
    vectors[camera == 1] += 3 * vectors[0]  # all that camera 1 sees looks like one vehicle
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    held_back = np.flatnonzero(camera == 1)[:20]
    stored = np.setdiff1d(np.arange(400), held_back)
    store = GalleryStore(tmp_path, Settings(model="made-up", width=64))
    store.add([Entry(f"/{n}", b"%d" % n, camera=f"c{camera[n]}") for n in stored], vectors[stored])

    among = Selection.parse("c0", None, None, None)
    found = StandardisedSearcher(store, "Camera 1", among).search(vectors[held_back], 3)
    rows = np.array([[int(match.path[1:]) for match in matches] for matches in found])
    others = np.flatnonzero(camera == 0)
    plain = others[(vectors[held_back] @ vectors[others].T).argmax(axis=1)]
    assert (vehicle[rows[:, 0]] == vehicle[held_back]).mean() > 0.9
    assert (vehicle[plain] == vehicle[held_back]).mean() < 0.5
    assert (camera[rows] == 0).all()
    assert [[match.distance for match in matches] for matches in found] == pytest.approx(
        np.linalg.norm(vectors[rows] - vectors[held_back, None], axis=2), abs=1e-5
    )


def test_the_query_camera_must_be_in_the_gallery(gallery, paths, tmp_path):
    rows = "".join(f"{path},{n % 2}\n" for n, path in enumerate(paths))
    (tmp_path / "seen.csv").write_text(f"path,camera\n{rows}")
    gallery.add(tmp_path / "seen.csv")
    (result,) = gallery.search(paths[3], top=4, query_camera=1)
    assert (len(result.matches), result.matches[0].path) == (4, str(paths[3]))
    with pytest.raises(InputError, match="no image from camera 'east'"):
        gallery.search(paths[3], query_camera="east")
