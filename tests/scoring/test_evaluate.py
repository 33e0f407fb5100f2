import subprocess
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scoring.reference import (
    assert_same,
    brute_force,
    clusters,
    masks,
    squared_distances,
    unit,
)
from vehreid.errors import InputError
from vehreid.scoring import backend, distances, scoring
from vehreid.scoring.evaluate import evaluate


def few_distinct(random, shape):
    return random.normal(size=(3, shape[1]))[random.integers(3, size=shape[0])]


EMBEDDINGS = {
    "spread": lambda random, shape: random.normal(size=shape),
    "grid": lambda random, shape: random.integers(-1, 2, shape),
    "binary": lambda random, shape: random.choice([-1, 1], shape),
    "duplicates": few_distinct,
    "near_duplicates": lambda r, shape: few_distinct(r, shape) + r.normal(0, 1e-4, shape),
    "collapsed": lambda random, shape: np.full(shape, 0.1),
    "nearly_collapsed": lambda random, shape: random.normal(1, 1e-4, shape),
    "mixed_lengths": lambda r, shape: r.normal(size=shape) * r.lognormal(0, 2, (shape[0], 1)),
    "huge": lambda random, shape: random.normal(0, 1e25, shape),
    "tiny": lambda random, shape: random.normal(0, 1e-25, shape),
}


def reference_distances(query, gallery, metric):
    if metric == "euclidean":
        return squared_distances(query, gallery)
    matrix = squared_distances(unit(query), unit(gallery))
    matrix[~query.any(axis=1)] = matrix[:, ~gallery.any(axis=1)] = 2
    if (np.abs(gallery) <= 1).all() and (gallery == gallery.round()).all():
        return matrix.round(10)  # whole numbers have angles that are equal on paper
    return matrix


def check(points, queries, ids, cameras, metric):
    labels = ids[:queries], ids[queries:], cameras[:queries], cameras[queries:]
    embeddings = points[:queries], points[queries:]
    expected = brute_force(reference_distances(*embeddings, metric), *masks(*labels))
    if expected is None:
        with pytest.raises(InputError, match="No query has a possible match"):
            evaluate(*embeddings, *labels, metric=metric)
    else:
        assert_same(evaluate(*embeddings, *labels, metric=metric), expected)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(list(EMBEDDINGS)),
    queries=st.integers(1, 20),
    gallery=st.integers(1, 150) | st.integers(2100, 3000),
    width=st.sampled_from([3, 8, 33]),
    vehicles=st.integers(1, 30),
    metric=st.sampled_from(["cosine", "euclidean"]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_scores_equal_a_brute_force(seed, kind, queries, gallery, width, vehicles, metric, dtype):
    random, count = np.random.default_rng(seed), queries + gallery
    points = EMBEDDINGS[kind](random, (count, width)).astype(dtype)
    ids, cameras = random.integers(vehicles, size=count), random.integers(3, size=count)
    with mock.patch.multiple(distances, MAX_BLOCK_ROWS=7, TILE_SIZE=2000, KEPT_SIZE=4000):
        check(points, queries, ids, cameras, metric)


@pytest.mark.parametrize("kind", ["spread", "binary", "near_duplicates"])
def test_wide_embeddings_equal_a_brute_force(kind):
    random = np.random.default_rng(0)
    points = EMBEDDINGS[kind](random, (1200, 2048)).astype(np.float32)
    check(points, 6, random.integers(5, size=1200), random.integers(3, size=1200), "cosine")


@pytest.mark.parametrize("width", [8, 300, 2048])
@pytest.mark.parametrize("kind", [*EMBEDDINGS, "mixture"])
def test_the_margin_is_twice_the_largest_rounding_error(kind, width):
    """Twice, since both of two distances may be off. A sample sets it, and all pairs test it."""
    random = np.random.default_rng(0)
    points = EMBEDDINGS.get(kind, EMBEDDINGS["spread"])(random, (400, width)).astype(np.float32)
    if kind == "mixture":  # a few vectors that round worse than the rest
        points[::50] = np.abs(points[0]) * random.lognormal(0, 0.1, (8, width))
    matrix = distances.EmbeddingDistances(points[:100], points[100:], normalize=True)
    found = matrix.matrix(next(matrix.blocks()))
    query, gallery = np.split(unit(points) - unit(points).mean(axis=0), [100])
    exact = np.vecdot(query, query)[:, None] + np.vecdot(gallery, gallery) - 2 * query @ gallery.T
    margins = matrix.margin(np.arange(100)[:, None], found)
    assert (2 * np.abs(found - exact) <= margins + 1e-25).all()


@pytest.mark.parametrize("kind", ["spread", "grid", "near_duplicates"])
def test_threads_and_batches_leave_the_scores_alone(kind, monkeypatch):
    monkeypatch.setattr(backend.faiss, "omp_get_max_threads", lambda: 3)
    monkeypatch.setattr(scoring, "QUERIES_AT_ONCE", 5)
    monkeypatch.setattr(scoring, "RANKED_AT_ONCE", 500)
    monkeypatch.setattr(distances, "CHUNK_SIZE", 64)
    random = np.random.default_rng(0)
    points = EMBEDDINGS[kind](random, (250, 8)).astype(np.float32)
    check(points, 50, random.integers(80, size=250), random.integers(3, size=250), "cosine")


def test_one_match_at_rank_two():
    scores = evaluate([[0]], [[1], [2], [3]], ["a"], ["b", "a", "c"], metric="euclidean")
    assert (scores.mAP, scores.mAP_trapezoid, scores.mINP) == (0.5, 0.25, 0.5)
    assert scores.cmc.tolist() == [0, 1, 1]
    assert scores.cross_view_mAP is None


def test_a_match_far_down_the_ranking_counts():
    ids = np.arange(5000)
    assert evaluate([[0]], ids[:, None], [4000], ids, metric="euclidean").mAP == 1 / 4001


@pytest.mark.parametrize("value", [0, 0.3])
@pytest.mark.parametrize("position", range(4))
def test_a_collapsed_model_gets_the_worst_score(position, value):
    assert (
        evaluate(np.full((1, 8), value), np.full((4, 8), value), [position], range(4)).mAP == 0.25
    )


def test_a_lead_too_small_for_float32_still_wins():
    gallery = [[1, 0], [1 + 1e-10, 0], [-50, 3]]
    assert evaluate([[0, 0]], gallery, [0], [0, 1, 2], metric="euclidean").mAP == 1


def test_an_unknown_camera_makes_no_junk():
    scores = evaluate([[1, 0]] * 3, [[1, 0]] * 3, [0, 1, 2], [0, 1, 2], *[[None, "", np.nan]] * 2)
    assert scores.unmatched_queries == 0


def test_tensors_lists_and_any_ids_agree():
    torch = pytest.importorskip("torch")
    points, ids, cameras = clusters(0, 60, 6)
    tensor = torch.from_numpy(points).bfloat16().requires_grad_()
    points = tensor.detach().float().numpy()
    points.flags.writeable = False
    expected = evaluate(points, points, ids, ids, cameras, cameras).summary()
    for embeddings, names in [
        (tensor, torch.from_numpy(ids)),
        (list(tensor), list(torch.from_numpy(ids))),
        (points.tolist(), [f"car {i}" for i in ids]),
        (np.asfortranarray(points), ids - 1),
    ]:
        assert evaluate(embeddings, points, names, names, cameras, cameras).summary() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query": [[1, 0], [np.nan, 0]]}, "query embeddings hold NaN or infinity, first row 1"),
        ({"gallery": [[np.inf, 0], [1, 0]]}, "gallery embeddings hold NaN or infinity"),
        ({"query": np.ones((2, 3))}, "3 dimensions"),
        ({"query": [1, 0]}, r"shape \(2,\)"),
        ({"query": np.ones((0, 2)), "query_ids": []}, "non-empty"),
        ({"query": [[1, 0], [1]]}, "not a matrix of numbers"),
        ({"query": [["a", "b"], ["c", "d"]]}, "not a matrix of numbers"),
        ({"gallery_ids": [0, 1, 2]}, "2 gallery embeddings, but labels for 3"),
        ({"query_ids": [[0], [1]]}, "query_ids must be a flat sequence"),
        ({"query_ids": [0, None]}, "no id in row 1"),
        ({"query_ids": ["0", "1"]}, "no query's vehicle id"),
        ({"metric": "manhattan"}, "Unknown metric 'manhattan'"),
        ({"query_cameras": [0, 0]}, "both query_cameras and gallery_cameras"),
        ({"query_cameras": [0], "gallery_cameras": [0, 0]}, "1 query_cameras"),
        ({"query_cameras": [0, 0], "gallery_cameras": [0, 0]}, "own camera"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    good = {"query": np.eye(2), "gallery": np.eye(2), "query_ids": [0, 1], "gallery_ids": [0, 1]}
    with pytest.raises(InputError, match=message):
        evaluate(**good | change)


def test_faiss_computes_the_distances():
    with mock.patch.object(backend, "faiss", wraps=backend.faiss) as faiss:
        evaluate(np.eye(2), np.eye(2), [0, 1], [0, 1])
    faiss.pairwise_L2sqr.assert_called()


def test_importing_loads_no_torch_and_leaves_the_environment_alone():
    code = (
        "import os, sys; before = os.environ.get('OPENBLAS_CORETYPE')\n"
        "import vehreid.scoring.evaluate\n"
        "assert 'torch' not in sys.modules and os.environ.get('OPENBLAS_CORETYPE') == before"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_memory_follows_the_block_size(monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_SIZE", 2**17)
    points, ids, _ = clusters(0, 11_000, 2000, width=8, noise=0.1)
    tracemalloc.start()
    evaluate(points[:1000], points[1000:], ids[:1000], ids[1000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 10_000  # a byte a pair


@pytest.mark.parametrize("passed", [lambda points: points, np.copy], ids=["itself", "a copy"])
def test_in_one_set_no_image_matches_itself(passed):
    points, ids, _ = clusters(0, 60, 8)
    itself = np.eye(60, dtype=bool)
    expected = brute_force(squared_distances(points, points), ids[:, None] == ids, itself)
    assert_same(evaluate(points, passed(points), ids, ids, metric="euclidean"), expected)
