import numpy as np
import pytest

from vehreid import InputError
from vehreid.scoring import standardising
from vehreid.scoring.standardising import PRIOR_IMAGES, VARIANCE_FLOOR, CameraStatistics


def reference(vectors, cameras, vector, camera):
    """The camera's images, among all the images at a total weight of PRIOR_IMAGES."""
    own = np.array([bool(camera) and other == camera for other in cameras])
    weights = own + PRIOR_IMAGES / len(vectors)
    mean = np.average(vectors, axis=0, weights=weights)
    variance = np.average((vectors - mean) ** 2, axis=0, weights=weights)
    standard = (vector - mean) / np.sqrt(variance + VARIANCE_FLOOR * vectors.var(axis=0).mean())
    return standard / np.linalg.norm(standard)


@pytest.mark.parametrize("seed", range(5))
def test_equals_a_weighted_mean_and_deviation(seed, monkeypatch):
    monkeypatch.setattr(standardising, "CHUNK_SIZE", 40)
    random = np.random.default_rng(seed)
    names = ["gate", 7, "yard", None, ""][: seed + 1]
    cameras = [names[i] for i in random.integers(len(names), size=60)] + ["quiet"]
    vectors = random.normal(size=(61, 6)) * random.random(6) + random.normal(size=6)
    vectors[:, 0] = 0.5

    statistics = CameraStatistics.of(vectors, cameras)

    asked = [*cameras[:-2], "new", "quiet"]
    expected = [reference(vectors, cameras, *pair) for pair in zip(vectors, asked, strict=True)]
    assert np.allclose(statistics.apply(vectors, asked), expected, atol=1e-6)
    assert statistics.apply(vectors, asked, out=vectors) is vectors
    assert np.allclose(vectors, expected, atol=1e-6)


@pytest.mark.parametrize("images", [0, 1, 3])
def test_equal_vectors_or_none_give_no_nan(images):
    vectors, cameras = np.ones((images, 4), np.float32), ["a"] * images
    result = CameraStatistics.of(vectors, cameras).apply(vectors, cameras)
    assert result.shape == (images, 4)
    assert np.isfinite(result).all()


def test_refuses_too_few_cameras():
    with pytest.raises(InputError, match="3 embeddings, but 2 cameras"):
        CameraStatistics.of(np.eye(3), ["a", "b"])
