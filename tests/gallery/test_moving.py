"""A gallery that is moved or copied, with its images or without them."""

import shutil

import pytest

import vehreid
from tests.inference.tiny import blotches, write_images
from vehreid.gallery.database import DATABASE


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_images_that_came_along_are_found_in_their_new_place(gallery, paths, tmp_path, carry):
    for name in ("gallery", "images"):
        carry(tmp_path / name, tmp_path / "new" / name)
    new = sorted((tmp_path / "new" / "images").iterdir())
    moved = vehreid.Gallery(tmp_path / "new" / "gallery", device="cpu")
    before = (moved.folder / DATABASE).read_bytes()
    assert moved.paths() == list(map(str, new))
    assert moved.search(blotches(3))[0].matches[0].path == str(new[3])
    assert (moved.folder / DATABASE).read_bytes() == before  # so it may be read-only

    assert moved.remove(missing=True) == 0
    assert moved.add(new).skipped == 6
    new[0].unlink()
    assert (moved.remove(new[1], missing=True), moved.paths()) == (2, list(map(str, new[2:])))


def test_files_edited_or_deleted_after_the_move_are_noticed(gallery, tmp_path):
    (tmp_path / "new").mkdir()
    for name in ("gallery", "images"):
        (tmp_path / name).rename(tmp_path / "new" / name)
    new = sorted((tmp_path / "new" / "images").iterdir())
    new[0].unlink()
    blotches(20).save(new[1])
    moved = vehreid.Gallery(tmp_path / "new" / "gallery", device="cpu")
    assert (moved.add(new[1:]).changed, moved.remove(missing=True), len(moved)) == (1, 1, 5)


def test_namesakes_in_the_new_place_are_not_taken_for_the_images(gallery, paths, tmp_path):
    write_images(tmp_path / "new" / "images", range(6))
    for number, file in enumerate((tmp_path / "new" / "images").iterdir()):
        blotches(50 + number).save(file)
    moved = vehreid.Gallery(gallery.folder.rename(tmp_path / "new" / "gallery"), device="cpu")
    assert moved.paths() == list(map(str, paths))
    assert (moved.remove(missing=True), moved.paths()) == (0, list(map(str, paths)))
