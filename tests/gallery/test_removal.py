"""No image leaves a gallery while its file may exist, and any of its names removes it."""

import os
import shutil

import pytest

from tests.inference.tiny import blotches, write_images
from vehreid.errors import InputError


@pytest.fixture
def copies(paths, tmp_path):
    return sorted(shutil.copytree(tmp_path / "images", tmp_path / "copy").iterdir())


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("force", [False, True])
def test_an_image_stays_while_a_copy_exists(gallery, copies, tmp_path, at_once, force):
    if at_once:
        gallery.remove(tmp_path / "images")
    gallery.add([tmp_path / "images", tmp_path / "copy"])
    shutil.rmtree(tmp_path / "images")
    assert gallery.search(blotches(2))[0].matches[0].path == str(copies[2])
    assert gallery.remove(missing=True, force=force) == 0
    assert gallery.paths() == list(map(str, copies))


def test_an_image_stays_when_one_of_its_copies_is_edited(gallery, paths, copies):
    gallery.add(copies)
    blotches(20).save(paths[0])
    assert (gallery.add(paths).changed, len(gallery)) == (1, 7)
    assert gallery.search(blotches(0))[0].matches[0].path == str(copies[0])


def test_an_image_goes_once_all_its_copies_are_deleted(gallery, paths, copies):
    gallery.add(copies)
    for file in (paths[0], copies[0], paths[1], copies[2]):
        file.unlink()
    assert gallery.remove(missing=True) == 1
    assert gallery.paths() == list(map(str, [copies[1], *paths[2:]]))


@pytest.mark.parametrize("leaves", ["nothing", "an empty folder", "a dangling link"])
def test_an_unmounted_disk_keeps_its_images(gallery, paths, tmp_path, leaves):
    disk = tmp_path / "disk"
    write_images(disk / "day 1", range(10, 13))
    if leaves == "a dangling link":
        (tmp_path / "images" / "archive").symlink_to(disk)
    gallery.add(tmp_path / "images" if leaves == "a dangling link" else disk)
    disk.rename(tmp_path / "unplugged")
    if leaves == "an empty folder":
        disk.mkdir()
    paths[0].unlink()
    with pytest.raises(InputError, match=r"1 removed, but 3 kept.*not mounted.*--force"):
        gallery.remove(missing=True)
    assert (len(gallery), gallery.remove(missing=True, force=True)) == (8, 3)


def test_a_disk_mounted_within_the_indexed_folder_keeps_its_images(gallery, tmp_path, monkeypatch):
    disk = tmp_path / "images" / "disk"
    write_images(disk / "day 1", range(10, 13))
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda folder: folder == str(disk))
        gallery.add(tmp_path / "images")
    shutil.rmtree(disk / "day 1")
    (disk / "written while it was away.txt").touch()
    with pytest.raises(InputError, match="3 kept"):
        gallery.remove(missing=True)


def test_a_link_to_a_file_on_an_unmounted_disk_is_kept(gallery, tmp_path):
    (file,) = write_images(tmp_path / "disk", range(10, 11))
    (tmp_path / "images" / "link.png").symlink_to(file)
    gallery.add(tmp_path / "images")
    shutil.rmtree(tmp_path / "disk")
    with pytest.raises(InputError, match="1 kept"):
        gallery.remove(missing=True)


def test_a_deleted_subfolder_is_missing(gallery, tmp_path):
    write_images(tmp_path / "images" / "2024" / "day 1", range(10, 13))
    gallery.add(tmp_path / "images")
    shutil.rmtree(tmp_path / "images" / "2024")
    assert gallery.remove(missing=True) == 3


@pytest.mark.parametrize("indexed", [False, True])
def test_a_copy_names_its_image(gallery, copies, tmp_path, indexed):
    if indexed:
        gallery.add(copies)
    assert gallery.remove(copies[0]) == 1
    assert gallery.search(blotches(0), threshold=1e-4)[0].matches == []
    assert (gallery.remove(tmp_path / "copy"), len(gallery)) == (5, 0)


@pytest.mark.parametrize(("indexed", "named"), [("images", "link"), ("link", "images")])
def test_a_link_names_its_image_even_if_the_file_has_gone(gallery, paths, tmp_path, indexed, named):
    (tmp_path / "link").symlink_to(tmp_path / "images")
    gallery.remove(tmp_path / "images")
    gallery.add(tmp_path / indexed)
    assert gallery.remove(tmp_path / named / paths[0].name) == 1
    for path in paths:
        path.unlink()
    assert gallery.remove(tmp_path / named / paths[1].name) == 1
    assert gallery.remove(tmp_path / named) == 4


def test_removing_a_folder_spares_its_namesakes(gallery, tmp_path):
    others = write_images(tmp_path / "images 2", range(10, 12))
    others += write_images(tmp_path / "images0", range(12, 14))
    gallery.add(others)
    assert gallery.remove([tmp_path / "images", tmp_path / "imag"]) == 6
    assert gallery.paths() == list(map(str, others))
