"""Galleries of image files, from Python."""

import math
import os
import shutil

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import vehreid
from tests.inference.tiny import blotches, reference, write_images, write_tiny
from tests.trees import write_csv
from vehreid.data import stamps
from vehreid.data.readers import read_dataset
from vehreid.errors import InputError
from vehreid.gallery import held_out


@pytest.fixture(autouse=True, params=[2, -60], ids=["fresh files", "settled files"])
def _settling(monkeypatch, request):
    monkeypatch.setattr(stamps, "SETTLING_SECONDS", request.param)


def counts(indexed):
    return {name: value for name, value in vars(indexed).items() if value}


def contents(gallery, numbers):
    """The path under which the gallery knows each of these pictures, if it does."""
    results = gallery.search([blotches(number) for number in numbers], threshold=1e-4)
    return [match.path for result in results for match in result.matches]


def test_a_moved_folder_is_all_that_a_search_needs(gallery, network, paths, tmp_path):
    (tmp_path / "model.safetensors").unlink()
    shutil.rmtree(tmp_path / "images")
    moved = vehreid.Gallery(gallery.folder.rename(tmp_path / "elsewhere"), device="cpu")
    results = moved.search([blotches(10), blotches(11)], top=4)
    expected = cdist(reference(network, [10, 11]), reference(network, range(6)))
    for result, distances in zip(results, expected, strict=True):
        order = np.argsort(distances)[:4]
        assert [match.path for match in result.matches] == [str(paths[row]) for row in order]
        assert [m.distance for m in result.matches] == pytest.approx(distances[order], abs=1e-5)


def test_only_what_is_new_is_embedded(gallery, paths, tmp_path, monkeypatch):
    embed, embedded = gallery.model.embed_pixels, []
    monkeypatch.setattr(gallery.model, "embed_pixels", lambda p: embedded.extend(p) or embed(p))
    (new,) = write_images(tmp_path / "images", range(6, 7))
    shutil.copy(paths[0], tmp_path / "images" / "copy of old.png")
    shutil.copy(new, tmp_path / "images" / "copy of new.png")
    monkeypatch.chdir(tmp_path)
    indexed = gallery.add(["images", new, "images/../images/0001.png"])
    assert counts(indexed) == {"added": 1, "skipped": 8}
    assert len(embedded) == 1
    assert gallery.paths() == [str(path) for path in (*paths, new)]


def test_changed_swapped_and_moved_files_are_noticed(gallery, paths, tmp_path):
    before = paths[0].stat()
    blotches(20).save(paths[0])
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    blotches(2).save(paths[1])
    blotches(1).save(paths[2])
    renamed = paths[3].rename(tmp_path / "images" / "renamed.png")
    assert counts(gallery.add(tmp_path / "images")) == {"changed": 3, "moved": 1, "skipped": 2}
    expected = [paths[0], paths[2], paths[1], renamed]
    assert contents(gallery, [0, 20, 1, 2, 3]) == list(map(str, expected))
    assert len(gallery) == 6


def test_unreadable_images_are_named_and_the_rest_go_on(gallery, tmp_path):
    good = write_images(tmp_path / "more", range(10, 80))
    good[5].write_bytes(good[5].read_bytes()[:200])
    os.mkfifo(tmp_path / "more" / "pipe.jpg")
    bad = [good.pop(5), tmp_path / "more" / "pipe.jpg", tmp_path / "gone.jpg"]
    indexed = gallery.add([tmp_path / "more", bad[2]])
    assert (indexed.added, set(indexed.unreadable)) == (69, set(map(str, bad)))
    assert contents(gallery, range(10, 80)) == list(map(str, good))

    failed, found = gallery.search([bad[0], good[0]], top=1)
    assert (str(bad[0]) in failed.error, failed.matches) == (True, [])
    assert (found.error, found.matches[0].path) == (None, str(good[0]))


def test_removal(gallery, paths, tmp_path):
    assert gallery.remove(paths[0]) == 1
    paths[1].unlink()
    assert gallery.remove(missing=True) == 1
    assert contents(gallery, range(6)) == list(map(str, paths[2:]))
    assert gallery.remove(tmp_path / "images") == 4
    assert gallery.search(paths[0])[0].matches == []
    assert gallery.add(paths[0]).added == 1


def test_another_model_is_refused_however_it_comes(gallery, paths, tmp_path):
    first = vehreid.load(tmp_path / "model.safetensors")
    write_tiny(tmp_path / "model.safetensors", seed=1)
    with pytest.raises(InputError, match="another model"):
        vehreid.Gallery(gallery.folder, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="another model"):
        vehreid.Gallery(tmp_path / "new", first)  # whose file is no longer itself
    shutil.copy(tmp_path / "model.safetensors", gallery.folder)
    with pytest.raises(InputError, match="another model"):
        vehreid.Gallery(gallery.folder).search(paths[0])


def test_a_calibrated_gallery_answers_no_match(gallery, network, paths, tmp_path):
    write_csv(tmp_path / "data")
    rates = gallery.calibrate(tmp_path / "data", 0.9, confidence=0.1)
    assert (rates.vehicles, rates.searches, rates.gallery_size) == (2, 12, 6)

    reopened = vehreid.Gallery(gallery.folder, device="cpu")
    distances = cdist(reference(network, range(30)), reference(network, range(6)))
    expected = (distances < reopened.threshold()).sum(axis=1)
    images = [blotches(number) for number in range(30)]
    assert [len(result.matches) for result in reopened.search(images)] == expected.tolist()
    assert expected.min() < expected.max()
    assert len(reopened.search(images[-1], threshold=math.inf)[0].matches) == 6


@pytest.mark.parametrize("val_fraction", [0, 0.5])
def test_calibration_and_its_check_share_no_vehicle_with_training(tmp_path, val_fraction):
    dataset = read_dataset(write_csv(tmp_path).model_copy(update={"val_fraction": val_fraction}))
    fitted, checked = held_out._two_groups(dataset)
    vehicles = [set(records.vehicle) for records in (dataset.train, fitted, checked)]
    assert sum(map(len, vehicles)) == len(set.union(*vehicles)) == 12
    assert len(dataset.train) + len(fitted) + len(checked) == 72
