"""Files of releases 0.1.0 and 0.2.0 still open whole, and embed as they did."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import vehreid
from tests.inference.tiny import blotches
from vehreid.inference.trained_on import unpack

STORED = Path(__file__).parent / "format_1"
IMAGES = [blotches(number) for number in range(3)]


@pytest.mark.parametrize(
    ("method", "file"), [("psa", "psa.safetensors"), ("vami", "gallery/model.safetensors")]
)
def test_a_model_file_embeds_as_it_did(method, file):
    model = vehreid.load(STORED / file, "cpu")
    assert model.header.format_version == 1
    expected = np.load(STORED / "embeddings.npz")[method]
    np.testing.assert_allclose(model.embed(IMAGES), expected, atol=1e-5)


def test_a_gallery_finds_its_images(tmp_path):
    gallery = vehreid.Gallery(shutil.copytree(STORED / "gallery", tmp_path / "gallery"))
    nearest = [result.matches[0] for result in gallery.search(IMAGES)]
    assert [Path(match.path).name for match in nearest] == ["0000.png", "0001.png", "0002.png"]
    assert max(match.distance for match in nearest) < 0.01


@pytest.mark.parametrize("file", ["psa.safetensors", "vami.safetensors", "psa.onnx"])
def test_a_file_of_format_2_embeds_as_it_did(file):
    folder = STORED.with_name("format_2")
    model = vehreid.load(folder / file, "cpu")
    assert model.header.format_version == 2
    expected = np.load(folder / "embeddings.npz")[file.partition(".")[0]]
    np.testing.assert_allclose(model.embed(IMAGES), expected, atol=1e-4)


def test_a_file_of_format_2_can_be_fine_tuned_and_still_guards_its_training_images(train):
    parent = STORED.with_name("format_2") / "psa.safetensors"
    child = vehreid.load(
        train(f"stage.start_from={parent}", "dataset.seed=1") / "model.safetensors"
    )
    known = [set(unpack(m.header.trained_on.files)) for m in (vehreid.load(parent), child)]
    assert len(known[0]) == 96 and known[0] < known[1]
