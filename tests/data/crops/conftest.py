import pytest

from tests.data.crops.scenes import BOXES, paint, write_lines
from tests.videos import write_video


@pytest.fixture(scope="package")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("footage") / "clip.mp4", paint())


@pytest.fixture
def mot(tmp_path):
    return write_lines(tmp_path / "tracks.txt", [(*box, 0.9, -1, -1, -1) for box in BOXES])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "crops"
