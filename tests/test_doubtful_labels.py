"""`vehreid check --model`, on photos whose true vehicles are known."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.calling import call
from tests.inference.tiny import blotches, write_images, write_tiny
from vehreid import load
from vehreid.inference import compact
from vehreid.report.doubts import FRAME, GAP, LINE, TILE

# By file, which is named after the true vehicle and the camera.
WRONG = {"3_0": "7", "7_0": "3", "11_2": "5", "15_1": "[red]l5", "19_1": "18"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    write_tiny(path)
    return path


@pytest.fixture
def check(tmp_path, model):
    random, rows = np.random.default_rng(0), ["path,vehicle_id,camera,split"]
    for vehicle in range(20):
        for camera in range(3):
            pixels, name = np.array(blotches(vehicle)), f"{vehicle}_{camera}"
            noisy = (pixels + random.normal(0, 4, pixels.shape)).clip(0, 255)
            Image.fromarray(noisy.astype(np.uint8)).save(tmp_path / f"{name}.png")
            split = "test" if vehicle > 16 else "train"
            rows.append(f"{name}.png,{WRONG.get(name, vehicle)},{camera},{split}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    source = "--root", tmp_path, "--cache-dir", tmp_path / "cache"
    return lambda *options: call("check", *source, "--model", model, *options)


def listed(outcome, side="training"):
    return json.loads(outcome.out)["doubtful_labels"][side]


def test_wrong_ids_come_first_with_the_right_ones(check):
    outcome = check("--json")
    doubts = {Path(doubt["path"]).stem: doubt for doubt in listed(outcome)}
    assert outcome.code == 0
    assert len(doubts) == 18  # each id once, and the mistyped one
    assert {"3_0", "7_0", "11_2"} == set(list(doubts)[:3])
    assert "15_1" in list(doubts)[3:6]  # with the rest of its vehicle, which it draws away
    first = listed(outcome, "held_out")[0]
    doubts[Path(first["path"]).stem] = first
    for name, given in WRONG.items():
        assert doubts[name]["vehicle_id"] == given
        assert doubts[name]["suggested_id"] == name.partition("_")[0]
    assert {Path(path).stem for path in doubts["3_0"]["own_paths"]} == {"7_1", "7_2"}
    assert doubts["15_1"]["own_similarity"] is None
    assert {doubt["split"] for doubt in doubts.values()} == {"train", "query"}


def test_the_list_and_the_picture_show_the_same_doubts(check, tmp_path):
    outcome = check("--top", 6, "--picture", tmp_path / "doubts.png")
    first = listed(check("--json"))[0]
    assert "model's opinion" in outcome.out
    assert "[red]l5" in outcome.out
    name, own, suggested = Path(first["path"]).name, first["vehicle_id"], first["suggested_id"]
    similarity = f"{first['own_similarity']:.2f}"
    assert f"1. {name} is labelled {own} ({similarity}); suggested: {suggested} (" in outcome.out

    sheet, side = np.array(Image.open(tmp_path / "doubts.png")), TILE - 2 * FRAME
    for place, path in enumerate(
        [*first["own_paths"][::-1], first["path"], first["suggested_path"]]
    ):
        tile = sheet[2 * GAP + 3 * LINE + FRAME :, GAP + place * TILE + FRAME :][:side, :side]
        assert (tile == Image.open(path).resize((side, side), Image.Resampling.BILINEAR)).all()


def test_a_broken_image_is_a_fault_and_the_others_are_still_judged(check, tmp_path):
    (tmp_path / "0_0.png").write_text("no picture")
    outcome = check("--json", "--top", 3)
    assert outcome.code == 1
    assert {Path(doubt["path"]).stem for doubt in listed(outcome)} == {"3_0", "7_0", "11_2"}


def test_the_picture_needs_a_model_and_replaces_no_file(check, tmp_path):
    assert "exists already" in check("--picture", tmp_path / "0_0.png").err
    assert "needs --model" in call("check", "--picture", tmp_path / "new.png").err


def test_compact_vectors_are_the_principal_components(model, tmp_path, monkeypatch):
    monkeypatch.setattr(compact, "DIMENSIONS", 4)
    monkeypatch.setattr(compact, "BATCH_SIZE", 8)
    paths, loaded = list(map(str, write_images(tmp_path, range(30)))), load(model)

    vectors, rows = compact.embed_compactly(loaded, ["missing.png", *paths])

    full = loaded.embed(paths)
    expected = full @ np.linalg.svd(full - full.mean(axis=0))[2][:4].T
    assert rows.tolist() == list(range(1, 31))
    np.testing.assert_allclose(vectors @ vectors.T, expected @ expected.T, atol=1e-4)

    monkeypatch.setattr(compact, "SAMPLE", 16)  # the later images go through the same axes
    vectors, _ = compact.embed_compactly(loaded, paths[:20] * 2)
    np.testing.assert_allclose(vectors[:20], vectors[20:], atol=1e-5)


def test_a_dataset_with_no_training_images_has_one_list(check, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text(table.read_text().replace("train", "test"))
    outcome = check("--json", "--top", 4, "--picture", tmp_path / "doubts.png")
    assert listed(outcome) == []
    assert {Path(doubt["path"]).stem for doubt in listed(outcome, "held_out")} < WRONG.keys()
