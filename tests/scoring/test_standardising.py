import numpy as np
import pytest

from tests.scoring.reference import (
    brute_force,
    clusters,
    masks,
    squared_distances,
    standardised,
    unit,
)
from vehreid import InputError, evaluate
from vehreid.scoring import standardising
from vehreid.scoring.standardising import CameraStatistics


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
    expected = standardised(vectors, cameras, asked)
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


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("one_set", [False, True])
def test_evaluate_standardises_queries_and_gallery_alike(metric, one_set):
    points, ids, cameras = clusters(0, 200, 20)
    random = np.random.default_rng(0)
    points = (points + random.normal(size=(3, points.shape[1]))[cameras]) * random.random((200, 1))
    rows, columns = (slice(None), slice(None)) if one_set else (slice(60), slice(60, None))
    labels = ids[rows], ids[columns], cameras[rows], cameras[columns]
    before = points.copy()

    scores = evaluate(points[rows], points[columns], *labels, metric, camera_standardising=True)

    even = standardised(unit(points) if metric == "cosine" else points, cameras.tolist())
    expected = brute_force(squared_distances(even[rows], even[columns]), *masks(*labels))
    assert scores.mAP == pytest.approx(expected["mAP"], abs=1e-6)
    assert np.array_equal(points, before)
