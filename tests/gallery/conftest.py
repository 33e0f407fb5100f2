import pytest

import vehreid
from tests.inference.tiny import write_images, write_tiny


@pytest.fixture
def network(tmp_path):
    return write_tiny(tmp_path / "model.safetensors")


@pytest.fixture
def paths(tmp_path):
    return write_images(tmp_path / "images", range(6))


@pytest.fixture
def gallery(network, paths, tmp_path):
    gallery = vehreid.Gallery(tmp_path / "gallery", tmp_path / "model.safetensors", device="cpu")
    assert gallery.add(tmp_path / "images").added == 6
    return gallery
