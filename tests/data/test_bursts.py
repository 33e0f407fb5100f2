import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.calling import call
from tests.jobs import metrics
from tests.photos import frame, photo, saved
from tests.scoring.reference import assert_same, brute_force, squared_distances, unit
from tests.trees import write_lines, write_vehicleid
from vehreid.checks import check_dataset
from vehreid.data import bursts
from vehreid.data.datasets import open_dataset
from vehreid.data.digests import dataset_fingerprint
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.data.synthetic import SyntheticConfig
from vehreid.inference.evaluation import score_embeddings

# Six vehicles pass two cameras, which each take four frames.
VEHICLES, CAMERAS, FRAMES = np.indices((6, 2, 4)).reshape(3, -1)
PASSES = 2 * VEHICLES + CAMERAS
RANDOM = np.random.default_rng(0)
POINTS = unit(RANDOM.normal(size=(12, 8))[PASSES] + RANDOM.normal(0, 0.01, (48, 8)))
TRUTH = brute_force(
    squared_distances(POINTS, POINTS), VEHICLES[:, None] == VEHICLES, PASSES[:, None] == PASSES
)


@pytest.fixture
def paths(tmp_path):
    return [
        saved(frame(photo(PASSES[row]), row), tmp_path / f"cars/v{VEHICLES[row]}/{row:02}.jpg")
        for row in range(48)
    ]


@pytest.fixture
def opened(tmp_path, paths):
    """The frames with these columns of labels, or else as folders."""

    def run(protocol=None, **columns):
        root = tmp_path / "cars"
        if columns:
            table = {"path": paths, "vehicle_id": VEHICLES} | columns
            rows = (",".join(map(str, row)) for row in zip(*table.values(), strict=True))
            root = write_lines(tmp_path / "labels.csv", [",".join(table), *rows])
        config = DatasetConfig(name="custom", root=root, test_fraction=1)
        return open_dataset(config, SyntheticConfig(), tmp_path / "cache", protocol)

    return run


def scores(dataset, protocol="image_to_image"):
    return score_embeddings(POINTS, POINTS, dataset.query, dataset.gallery, protocol)


@pytest.mark.parametrize(
    ("protocol", "columns"),
    [
        ("image_to_image", {}),
        ("image_to_image", {"track": PASSES}),
        ("image_to_image", {"camera": np.where(FRAMES % 2, CAMERAS.astype(str), "")}),
        ("image_to_image", {"track": np.where(FRAMES % 2, PASSES.astype(str), "")}),
        ("camera_free", {"camera": ["gate"] * 48}),
        ("camera_free", {"camera": CAMERAS, "track": VEHICLES}),
    ],
)
def test_no_neighbouring_frame_is_a_match_and_every_other_photo_is(opened, protocol, columns):
    assert TRUTH["cmc"][0] < 0.5
    assert_same(scores(opened(protocol, **columns), protocol), TRUTH)


def test_vehicleids_draws_make_no_query_of_the_drawn_images_frames(opened):
    found = scores(opened("vehicleid"), "vehicleid")
    assert (found.scored_queries, found.unmatched_queries) == (24, 0)


@pytest.mark.parametrize("column", ["camera", "track"])
def test_complete_labels_are_trusted_without_decoding(opened, monkeypatch, column):
    monkeypatch.setattr(bursts, "thumbnails", None)
    assert scores(opened(**{column: FRAMES})).cmc[0] == 1


def test_a_slow_pan_is_one_burst_though_its_ends_share_nothing():
    scene = photo(0, (200, 200)).convert("L")
    views = [scene.crop((left, 0, left + 96, 96)).resize((64, 64)) for left in range(0, 104, 4)]
    others = [photo(seed, (64, 64)).convert("L") for seed in range(1, 20)]
    order = np.random.default_rng(0).permutation(len(views) + len(others))
    found = bursts.number_bursts(np.array(views + others)[order])[np.argsort(order)]
    assert len(set(found[: len(views)])) == 1
    assert len(set(found)) == 1 + len(others)


def test_a_parked_vehicles_frames_are_each_compared_once(monkeypatch):
    compared, likeness = [], bursts.likeness
    monkeypatch.setattr(bursts, "likeness", lambda *pair: compared.append(1) or likeness(*pair))
    frames = [frame(photo(0), seed).convert("L").resize((64, 64)) for seed in range(50)]
    assert len(set(bursts.number_bursts(np.array(frames)))) == 1
    assert len(compared) == 49


def test_bursts_are_remembered_until_an_image_changes(opened, paths, monkeypatch):
    first = opened().query.burst
    with monkeypatch.context() as patch:
        patch.setattr(bursts, "thumbnails", None)
        assert (opened().query.burst == first).all()
    saved(photo(99), Path(paths[0]))
    edited = opened().query.burst
    assert edited[0] not in edited[1:8]
    assert len(set(edited[1:4])) == 1


def test_bursts_leave_the_fingerprint_alone(opened, tmp_path):
    read = read_dataset(DatasetConfig(name="custom", root=tmp_path / "cars", test_fraction=1))
    assert dataset_fingerprint(opened(), tmp_path) == dataset_fingerprint(read, tmp_path)


def test_a_copy_is_junk_and_broken_images_are_left_to_the_checks(opened, paths, tmp_path):
    shutil.copy(paths[0], paths[1])
    Image.new("RGB", (9, 9)).save(paths[8])
    Path(paths[16]).write_text("not a photo")
    Path(paths[24]).unlink()
    report = check_dataset(opened(camera=[""] * 48), tmp_path, decode_images=True, training=False)
    assert {problem.kind for problem in report.problems} == {"missing_images", "corrupt_images"}


def test_a_benchmark_keeps_its_published_protocol(tmp_path):
    config = write_vehicleid(tmp_path)
    saved(frame(photo(0), 0), tmp_path / "image/0000090.jpg")
    saved(frame(photo(0), 1), tmp_path / "image/0000091.jpg")
    published = open_dataset(config, SyntheticConfig(), tmp_path).query.burst
    assert (published == -1).all()
    other = open_dataset(config, SyntheticConfig(), tmp_path, "camera_free").query.burst
    assert other[0] == other[1] != other[2]


def test_training_and_evaluate_leave_out_frames_under_camera_free(train, paths, tmp_path):
    """The last vehicle has one pass, so its four frames have nothing to match."""
    splits = ["train"] * 24 + ["test"] * 20
    rows = [f"{paths[n]},{VEHICLES[n]},{CAMERAS[n]},{split}" for n, split in enumerate(splits)]
    table = write_lines(tmp_path / "gate.csv", ["path,vehicle_id,camera,split", *rows])
    dataset = "dataset=custom", f"dataset.root={table}", "dataset.val_fraction=0"
    job = train("stage=psa", *dataset, "evaluation.protocol=camera_free")
    model = job / "model.safetensors"
    printed = call("evaluate", model, "--root", table, "--protocol", "camera_free", "--json").out
    assert metrics(job)["unmatched_queries"] == json.loads(printed)["unmatched_queries"] == 4
