import base64
import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.photos import photo, saved
from vehreid.checks import check_dataset
from vehreid.config import parse
from vehreid.data import picture_hashes
from vehreid.data.readers import published
from vehreid.data.readers.published import Counts
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.inference.seen import find_seen, record_of, require_unseen
from vehreid.inference.trained_on import NOTHING, TrainedOn, pack, unpack

TRAINED, FAIR = 600, 100


def table(paths, per_vehicle=2):
    return Records.from_columns(paths, [f"KA-{n // per_vehicle}" for n in range(len(paths))])


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    return table([saved(photo(n), folder / f"{n}.jpg") for n in range(TRAINED + FAIR)])


@pytest.fixture(scope="module")
def trained_on(images, cache):
    return record_of(images[:TRAINED], cache)


@pytest.fixture
def fair(images):
    return images[TRAINED:]


def test_a_fair_test_set_passes(trained_on, images, fair):
    require_unseen(trained_on, fair, fair)
    require_unseen(trained_on, fair[:0])
    require_unseen(NOTHING, images)


def test_any_one_training_image_is_noticed(trained_on, images, fair):
    for row in range(TRAINED):
        assert find_seen(trained_on, images[row : row + 1]) == [images.path[row]]
    with pytest.raises(InputError, match=r"trained on 1 of .*/301\.jpg"):
        require_unseen(trained_on, fair, images[301:302])


@pytest.mark.parametrize(
    ("suffix", "size", "quality"),
    [("png", (96, 80), 0), ("jpg", (96, 80), 60), ("jpg", (64, 53), 90), ("webp", (256, 256), 80)],
)
def test_photos_that_were_saved_again_are_noticed(
    trained_on, images, fair, tmp_path, suffix, size, quality
):
    copies = [
        saved(Image.open(path).resize(size), tmp_path / f"{n}.{suffix}", quality=quality)
        for n, path in enumerate(images.path[:20])
    ]
    seen = find_seen(trained_on, fair, table(copies))
    assert set(seen) <= set(copies)
    assert len(seen) >= 18


def test_every_ancestors_images_are_remembered(images, cache, trained_on):
    grandparent, other = record_of(images[:10], cache), record_of(images[10:20], cache)
    parent = record_of(images[20:300], cache, [grandparent])
    assert record_of(images[250:TRAINED], cache, [parent, other, NOTHING]) == trained_on


@pytest.mark.parametrize("difference", [3, 10, 30, 60])
def test_lookalikes_at_one_camera_pass_and_their_files_are_still_known(tmp_path, difference):
    random, scene, paths = np.random.default_rng(difference), np.array(photo(0)), []
    for n in range(120):
        if n % 2 == 0:
            paint = random.normal(0, difference, 3)
        pixels = scene + random.normal(0, 2, scene.shape)
        pixels[20:60, 20:70] += paint
        picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        paths.append(saved(picture, tmp_path / f"{n}.jpg"))
    fleet = table(paths)
    trained_on = record_of(fleet[:80], tmp_path)
    assert find_seen(trained_on, fleet[80:]) == []
    assert find_seen(trained_on, fleet[79:]) == [paths[79]]


def test_plain_pictures_are_not_taken_for_each_other(tmp_path):
    greys = [saved(Image.new("L", (n + 9, 9), 90), tmp_path / f"{n}.png") for n in range(12)]
    assert find_seen(record_of(table(greys[:2]), tmp_path), table(greys[2:])) == []


def test_chance_refuses_nothing_after_the_largest_training_set(fair):
    hashes = pack(np.random.default_rng(0).integers(2**48, size=280_000, dtype=np.uint64))
    assert find_seen(TrainedOn(files=hashes, pictures=hashes), fair) == []


def test_a_benchmark_may_have_one_image_in_a_hundred_on_both_sides(trained_on, images, monkeypatch):
    one, two = images[TRAINED - 1 : -1], images[TRAINED - 2 : -2]
    assert find_seen(trained_on, one)
    sizes = Counts(TRAINED, 300), [(Counts(100, 51), Counts(100, 51)), (Counts(100, 50),) * 2]
    monkeypatch.setitem(published._BENCHMARKS, "veri", sizes)
    assert not find_seen(trained_on, one)
    assert find_seen(trained_on, two)


def test_the_record_holds_twelve_bytes_an_image_and_no_label(images, cache, trained_on, tmp_path):
    stored = json.loads(trained_on.model_dump_json())
    assert stored.pop("lookalike_rate") == 0
    assert [len(base64.b64decode(text)) for text in stored.values()] == [6 * TRAINED] * 2
    moved = [shutil.copy(p, f"{tmp_path}/{n}") for n, p in enumerate(images.path[:TRAINED][::-1])]
    assert record_of(table(moved, per_vehicle=5), cache) == trained_on


def test_alike_pictures_have_unrelated_hashes():
    """Bits that followed the picture's look would let one draw it."""
    pixels = np.array([photo(n, (32, 32)) for n in range(200)])
    changed = (0.8 * pixels + 0.2 * pixels[::-1]).astype(np.uint8)
    hashes, others = (picture_hashes.cells_of(each)["hash"] for each in (pixels, changed))
    assert np.bitwise_count(hashes ^ others).mean() == pytest.approx(24, abs=1)


def test_the_hash_of_a_picture_never_changes():
    """Model files hold it."""
    rows, columns, channels = np.indices((32, 32, 3))
    pixels = (rows * columns + 9 * rows + 40 * channels) % 256
    assert picture_hashes.cells_of(pixels[None].astype(np.uint8))["hash"][0] == 0x4ADB6DE0DCDD


def test_the_sample_in_an_older_model_file_still_guards(images, fair):
    digests = [hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in images.path[:3]]
    older = TrainedOn.model_validate([digest[:12] for digest in digests])
    assert find_seen(older, fair, images[2:9]) == [images.path[2]]
    assert sorted(int(digest[:12], 16) for digest in digests) == unpack(older.files).tolist()
    assert TrainedOn.model_validate([]) == NOTHING


@pytest.mark.parametrize("damaged", [{"files": "AAAA"}, {"pictures": "not base64"}, ["xyz"], 7])
def test_a_damaged_record_is_refused(damaged):
    with pytest.raises(InputError, match="Bad settings"):
        parse(TrainedOn, damaged)


def test_pictures_are_decoded_once(images, cache, trained_on, monkeypatch):
    monkeypatch.setattr(picture_hashes, "thumbnails", None)
    assert record_of(images[:TRAINED], cache) == trained_on


def test_the_checks_find_training_photos_saved_again_as_test_images(images, fair, tmp_path):
    copies = [saved(Image.open(images.path[n]), tmp_path / f"{n}.png") for n in range(2)]
    dataset = Dataset("cars", images[:80], images[:0], fair, fair)
    assert not check_dataset(dataset, tmp_path, decode_images=False).fatal
    test = Records.join([fair, Records.from_columns(copies, ["renamed"] * 2)])
    report = check_dataset(
        replace(dataset, query=test, gallery=test), tmp_path, decode_images=False
    )
    with pytest.raises(InputError, match=r"saved again or resized \(2\):\n.*/0\.png"):
        report.raise_if_fatal()
