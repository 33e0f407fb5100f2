import errno
import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.trees import write_csv, write_veri
from vehreid.data import stamps
from vehreid.data.digests import dataset_fingerprint, file_digests, looking_once, require_unchanged
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.errors import InputError

CONTENTS = [b"one", b"two", b"one"]
EXPECTED = [hashlib.sha256(content).hexdigest()[:32].encode() for content in CONTENTS]


@pytest.fixture
def files(tmp_path):
    for number, content in enumerate(CONTENTS):
        (tmp_path / str(number)).write_bytes(content)
    return [str(tmp_path / str(number)) for number in range(len(CONTENTS))]


@pytest.fixture
def settled(monkeypatch):
    """Trust the stamps of files that were only just written."""
    monkeypatch.setattr(stamps, "SETTLING_SECONDS", -1)


def test_known_files_are_not_read_again(files, tmp_path, settled, monkeypatch):
    assert file_digests(files[:1], tmp_path).tolist() == EXPECTED[:1]
    assert file_digests(files, tmp_path).tolist() == EXPECTED
    read, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path.name) or read_bytes(path))
    assert file_digests(files[1:], tmp_path).tolist() == EXPECTED[1:]
    assert file_digests([], tmp_path).tolist() == []
    assert set(read) == {"digests.npy"}


def test_an_edit_that_keeps_size_and_modification_time_is_seen(files, tmp_path, settled):
    file_digests(files, tmp_path)
    before = Path(files[0]).stat()
    while Path(files[0]).stat().st_ctime_ns == before.st_ctime_ns:
        Path(files[0]).write_bytes(b"two")
        os.utime(files[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file_digests(files, tmp_path)[0] == EXPECTED[1]


def test_looking_once_leaves_the_disk_alone_until_it_ends(files, tmp_path):
    with looking_once():
        file_digests(files[:2], tmp_path)
        Path(files[0]).unlink()
        assert file_digests(np.array(files), tmp_path).tolist() == EXPECTED
    with pytest.raises(InputError, match="No such file"):
        file_digests(files, tmp_path)


def test_a_change_since_the_first_look_is_named(files, tmp_path):
    with looking_once():
        file_digests(files, tmp_path)
        Path(files[0]).write_bytes(CONTENTS[0])
        require_unchanged(files, tmp_path)
        Path(files[1]).write_bytes(b"six")
        with pytest.raises(InputError, match=f"{files[1]} changed"):
            require_unchanged(files, tmp_path)


def test_each_box_is_an_image_of_its_own(files, tmp_path):
    left, right = "#xywh=0,0,4,4", "#xywh=4,0,4,4"
    images = [files[0], files[0] + left, files[0] + right, files[1] + left, files[2] + left]
    found = file_digests(images, tmp_path).tolist()
    assert found[0] == EXPECTED[0]
    assert [found.index(digest) for digest in found] == [0, 1, 2, 3, 1]
    with pytest.raises(InputError, match=f"gone{left}: No such file"):
        file_digests([f"{tmp_path}/gone{left}"], tmp_path)


def test_fresh_files_are_not_remembered(files, tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "SETTLING_SECONDS", 3600)
    file_digests(files, tmp_path / "cache")
    assert not (tmp_path / "cache").exists()


def test_a_damaged_memo_is_built_again(files, tmp_path, settled):
    file_digests(files, tmp_path)
    memo = tmp_path / "digests.npy"
    whole = memo.read_bytes()
    np.save(memo, np.zeros((3, 5)))
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), 7)
    ]
    zeroed = whole[:-80] + bytes(40) + whole[-40:]
    for damaged in (b"", b"nonsense", whole[:-10], memo.read_bytes(), zeroed, *flipped):
        memo.write_bytes(damaged)
        assert file_digests(files, tmp_path).tolist() == EXPECTED
        assert memo.read_bytes() == whole


def test_a_full_disk_costs_only_the_memo(files, tmp_path, settled, monkeypatch, caplog):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert file_digests(files, tmp_path / "cache").tolist() == EXPECTED
    assert "No space left" in caplog.text
    assert list((tmp_path / "cache").iterdir()) == []


def test_unreadable_files_are_named(files, tmp_path):
    with pytest.raises(InputError, match=r"gone\.jpg: No such file"):
        file_digests([*files, str(tmp_path / "gone.jpg")], tmp_path)
    with pytest.raises(InputError, match="not a regular file"):
        file_digests([str(tmp_path)], tmp_path)


def test_the_fingerprint_follows_content_but_not_location(tmp_path):
    dataset = read_dataset(write_csv(tmp_path / "here"))
    original = dataset_fingerprint(dataset, tmp_path)
    moved = shutil.copytree(tmp_path / "here", tmp_path / "somewhere else")
    assert (
        dataset_fingerprint(read_dataset(DatasetConfig(name="custom", root=moved)), tmp_path)
        == original
    )
    shutil.copy(dataset.train.path[0], dataset.gallery.path[-1])
    assert dataset_fingerprint(dataset, tmp_path) != original


def test_the_fingerprint_covers_every_label_split_and_order(tmp_path):
    dataset = read_dataset(write_veri(tmp_path))
    train = dataset.train
    changed = [
        replace(dataset, train=train[::-1]),
        replace(dataset, train=train[:-6], val=train[-6:]),
        replace(dataset, roads=None),
        replace(dataset, protocol="vehicleid"),
    ]
    labels = {name: column for name, column in train.columns().items() if name != "burst"}
    for name, column in labels.items():
        other = column + 1 if column.dtype.kind in "if" else np.full(len(train), train.path[0])
        changed.append(replace(dataset, train=replace(train, **{name: other})))
    fingerprints = {dataset_fingerprint(each, tmp_path) for each in [dataset, *changed]}
    assert len(fingerprints) == 1 + len(changed)
