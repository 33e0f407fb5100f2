import numpy as np
import pytest

from tests.scoring.reference import brute_force, clusters, dense_rerank, masks, unit
from vehreid.scoring import neighbours, rerank
from vehreid.scoring.distances import EmbeddingDistances
from vehreid.scoring.evaluate import evaluate
from vehreid.scoring.expansion import expand_queries
from vehreid.scoring.labels import Labels
from vehreid.scoring.rerank import RerankedDistances, Reranking
from vehreid.scoring.spatio_temporal import FusedDistances, Fusion


@pytest.mark.parametrize(
    ("images", "k1", "k2", "weight"),
    [(400, 20, 6, 0.3), (300, 80, 16, 0.3), (200, 5, 1, 0), (200, 3, 9, 0.7), (8, 20, 12, 0.3)],
)
def test_reranking_equals_the_dense_algorithm(images, k1, k2, weight, monkeypatch):
    monkeypatch.setattr(neighbours, "TILE_ROWS", 96)
    monkeypatch.setattr(rerank, "EXPANSION_ROWS", 70)
    query, gallery = np.split(clusters(1, images, 20)[0], [images // 4])
    sparse = RerankedDistances(EmbeddingDistances(query, gallery), Reranking(k1, k2, weight))
    dense = dense_rerank(query, gallery, k1, k2, weight)
    np.testing.assert_allclose(list(sparse.rows()), dense, atol=1e-5)


@pytest.mark.parametrize("gallery_start", [100, 0], ids=["apart", "queries_in_gallery"])
def test_reranked_map_equals_the_dense_algorithms(gallery_start):
    points, ids, cameras = clusters(2, 600, 30)
    query, gallery = slice(100), slice(gallery_start, None)
    labels = ids[query], ids[gallery], cameras[query], cameras[gallery]
    expected = brute_force(dense_rerank(points[query], points[gallery]), *masks(*labels))
    reranked = evaluate(points[query], points[gallery], *labels, rerank=True)
    assert reranked.mAP == pytest.approx(expected["mAP"], abs=1e-4)
    assert reranked.mAP > evaluate(points[query], points[gallery], *labels).mAP


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("queries", [1, 30])
def test_reranking_does_not_flatter_a_collapsed_model(queries):
    ones = np.ones((50, 4))
    assert evaluate(ones[:queries], ones, range(queries), range(50), rerank=True).mAP == (
        pytest.approx(1 / 50)
    )


def test_query_expansion_adds_neighbours_by_cubed_similarity():
    query, gallery = np.split(clusters(3, 60, 5)[0], [10])
    similarity = query @ gallery.T
    weights = np.where(similarity >= np.sort(similarity)[:, [-4]], similarity**3, 0)
    expanded = expand_queries(query, gallery, 4)
    np.testing.assert_allclose(expanded, unit(query + weights @ gallery), atol=1e-6)


def test_fusion_adds_time_gap_times_road_distance():
    appearance = EmbeddingDistances(np.array([[0.0]]), np.array([[1.0], [2.0], [2.0]]))
    query = Labels.from_columns(np.array([0]), time=np.array([10.0]), place=np.array([0]))
    gallery = Labels.from_columns(np.arange(3), time=np.array([50, 0, 30.0]), place=np.arange(3))
    roads = np.array([[0, 100, 400], [100, 0, 800], [400, 800, 0.0]])
    (row,) = FusedDistances(appearance, query, gallery, Fusion(roads, weight=2)).rows()
    np.testing.assert_allclose(row, [1 / 4, 1 + 2 / 4 / 8, 1 + 2 / 2 / 2], atol=1e-6)
