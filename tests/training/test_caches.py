"""Damage to a cache never reaches a job, and pruning takes only what is vehreid's and idle."""

import errno
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.calling import call
from tests.jobs import model_bits, run_command, trained
from vehreid import files
from vehreid.data import images, synthetic
from vehreid.data.digests import file_digests, looking_once
from vehreid.data.rendered import rendered
from vehreid.errors import InputError
from vehreid.leases import leasing
from vehreid.training.loading import row_cache
from vehreid.training.loading.row_cache import cached_rows
from vehreid.training.loading.sources import Pixels

FEW = synthetic.SyntheticConfig(
    train_vehicles=2, val_vehicles=0, test_vehicles=2, images_per_vehicle=2, image_size=16
)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def store(cache, *arguments):
    printed = call("store", *arguments, "--cache-dir", cache, "--json").out
    return {item["name"].partition("-")[0]: item for item in json.loads(printed)}


def test_damaged_rows_are_computed_again_and_only_those(tmp_path):
    truth, rng = np.random.default_rng(0).random((300, 2, 3)).astype(np.float16), random.Random(0)
    file, computed = tmp_path / "maps.bin", []

    def cache():
        computed.clear()
        compute = lambda rows: computed.append(rows) or truth[rows]  # noqa: E731
        return cached_rows(file, truth.shape, np.float16, compute, "rows")

    cache()
    whole, rows = file.read_bytes(), np.random.default_rng(0).permutation(300)
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        file.write_bytes(damaged)
        assert np.array_equal(cache()[rows, rows % 2], truth[rows, rows % 2])
        assert len(computed) == 1 and file.read_bytes() == whole
    for damaged in (bytes(len(whole)), whole[:-1]):
        file.write_bytes(damaged)
        assert np.array_equal(cache()[:], truth)


@pytest.fixture
def photos(tmp_path):
    paths = [tmp_path / f"{shade}.png" for shade in range(3)]
    for shade, path in enumerate(paths):
        Image.new("L", (4, 4), shade).save(path)
    return np.array(list(map(str, paths)))


def test_an_image_edited_while_the_cache_is_built_stops_the_job(tmp_path, photos, monkeypatch):
    opened = Image.open

    def edit_and_open(*arguments, **options):
        Image.new("L", (4, 4), 200).save(photos[0])
        return opened(*arguments, **options)

    monkeypatch.setattr(images.Image, "open", edit_and_open)
    with pytest.raises(InputError, match=r"0\.png changed"):
        Pixels(photos[:1], (4, 4), tmp_path)
    assert not list(tmp_path.glob("arrays/*.bin"))


def test_an_image_edited_while_it_is_streamed_stops_the_job(tmp_path, photos, monkeypatch):
    monkeypatch.setattr(row_cache, "SPARE_BYTES", 2**70)
    pixels = Pixels(photos, (4, 4), tmp_path)
    Image.new("L", (4, 4), 200).save(photos[1])
    with ThreadPoolExecutor(1) as loader, pytest.raises(InputError, match=r"1\.png changed"):
        loader.submit(pixels.fetch, np.arange(3)).result()


@pytest.mark.parametrize("name", ["labels.csv", "roads.json", "digests.json", "images/*"])
@pytest.mark.parametrize("deleted", [False, True])
def test_damaged_rendered_data_is_rendered_again(tmp_path, name, deleted):
    folder = rendered("synthetic", FEW, 0, tmp_path)
    (folder / "notes.txt").write_text("mine")
    whole, file = contents(folder), min(folder.glob(name))
    digest = file_digests([str(file)], None)
    file.unlink() if deleted else file.write_bytes(whole[file][:-9] + b"123456789")
    with looking_once():
        assert contents(rendered("synthetic", FEW, 0, tmp_path)) == whole
        assert file_digests([str(file)], None) == digest


def zero_a_quarter(cache):
    for file in [*cache.glob("arrays/*.bin"), *cache.glob("stages/*/result.safetensors")]:
        content = bytearray(file.read_bytes())
        part = slice(len(content) // 2, len(content) * 3 // 4)
        content[part] = bytes(len(content[part]))
        file.write_bytes(content)


def test_a_job_on_a_damaged_store_gives_the_same_model(train, tmp_path):
    job = "stage=attention", f"cache_dir={tmp_path}"
    first = train(*job)
    zero_a_quarter(tmp_path)
    again = train(*job)
    assert trained(again) == ["fnet", "attention"]
    assert model_bits(again) == model_bits(first)


def test_two_ranks_mend_a_damaged_store(train, tmp_path):
    train("stage=attention", f"cache_dir={tmp_path / 'cache'}")
    (pixels,) = tmp_path.glob("cache/arrays/pixels-*.bin")
    whole = pixels.read_bytes()
    zero_a_quarter(tmp_path / "cache")
    (fnet,) = tmp_path.glob("cache/stages/fnet-*/")
    (fnet / "last.ckpt").write_bytes(b"PK")
    result = run_command(tmp_path, "stage=attention", "trainer.devices=2", "output_dir=job")
    assert result.returncode == 0, result.stderr
    assert "last.ckpt is damaged" in result.stderr
    assert trained(tmp_path / "job") == ["fnet", "attention"]
    assert pixels.read_bytes() == whole


def test_prune_leaves_what_a_running_job_uses(train, tmp_path, monkeypatch):
    write, pruned = Path.write_bytes, []

    def prune_and_write(path, content):
        if "metrics.json" in path.name:
            pruned.append(
                (store(tmp_path, "prune", "*", "--dry-run"), store(tmp_path, "prune", "*"))
            )
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", prune_and_write)
    train("stage=attention", f"cache_dir={tmp_path}")
    assert pruned == [({}, {})]

    listed = store(tmp_path, "list")
    assert len(listed) == 5 and listed.keys() >= {"fnet", "attention", "pixels", "maps"}
    assert store(tmp_path, "prune", "--older-than", "1") == {}
    assert store(tmp_path, "prune", "--unfinished") == {}
    assert store(tmp_path, "prune", "*", "--dry-run") == listed == store(tmp_path, "prune", "*")
    assert {path.suffix for path in tmp_path.glob("*/*")} <= {".lock"}


def test_prune_removes_only_what_vehreid_made(tmp_path):
    with leasing():
        folder = rendered("synthetic", FEW, 0, tmp_path)
    (folder / "digests.json").unlink()  # as release 0.2.0 left it
    old = ["stages/fnet-0123456789ab/recipe.json", "arrays/pixels-0123456789ab.partial"]
    mine = [
        *("synthetic/my_renders/images/train0000_c01_000.jpg", "synthetic/202401011200/labels.csv"),
        *("stages/first/recipe.json", "stages/run-202401011200/notes.txt", "stages/plan.txt"),
        *("stages/fnet-0123456789ab/notes.txt", "arrays/features.bin", "arrays/old.partial"),
        f"synthetic/{folder.name}/images/mine.jpg",
    ]
    for name in old + mine:
        files.write(tmp_path / name, "text")
    (tmp_path / "stages/link-0123456789ab").symlink_to(tmp_path / "stages/first")

    assert store(tmp_path, "prune", "*").keys() == {"fnet", "pixels", folder.name}
    left = {path for path in contents(tmp_path) if path.suffix not in (".lock", ".npy")}
    assert left == {tmp_path / name for name in mine}
    assert store(tmp_path, "list") == {}


def test_a_full_disk_is_named(tmp_path, photos, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*metrics\.json'"):
        files.write(tmp_path / "metrics.json", "{}")
    with pytest.raises(OSError, match=r"No space.*pixels-\w+\.bin"):
        Pixels(photos, (4, 4), tmp_path)
