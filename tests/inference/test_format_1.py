"""Files that release 0.1.0 wrote, with the embeddings that it gave, still open whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import vehreid
from tests.inference.tiny import blotches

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
