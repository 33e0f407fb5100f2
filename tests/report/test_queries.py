import numpy as np
import pytest

from tests.scoring.reference import clusters, masks, squared_distances
from vehreid.data.records import Dataset, Records
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.report.queries import TOP, Queries


@pytest.mark.parametrize("protocol", ["image_to_image", "camera_free"])
@pytest.mark.parametrize("images", [8, 60])
def test_pictured_rankings_skip_the_protocols_junk(protocol, images):
    points, ids, cameras = clusters(0, images, 2)
    records = Records.from_columns(np.arange(images), ids, camera=cameras)
    test_set = Dataset("custom", records[:0], records[:0], records, records)
    junk = np.eye(images, dtype=bool)
    if protocol == "image_to_image":
        junk |= masks(ids, ids, cameras, cameras)[1]
    rankings = Queries(test_set, points, points, EvaluationConfig(protocol=protocol))
    assert len(rankings.evenly_spaced(3)) == 3
    for ranking in rankings.evenly_spaced(3):
        row = int(ranking.query.path)
        order = squared_distances(points, points)[row].argsort()
        expected = [(str(i), ids[i] == ids[row]) for i in order if not junk[row, i]][:TOP]
        assert [(match.photo.path, match.correct) for match in ranking.top] == expected


@pytest.mark.parametrize(("last", "worst"), [(3.0, []), (0.4, ["q3"])])
def test_a_flawless_query_is_never_among_the_worst(last, worst):
    query, gallery = (Records.from_columns([f"{s}{n}" for n in range(4)], [*"abcd"]) for s in "qg")
    test_set = Dataset("custom", query[:0], query[:0], query, gallery)
    vectors = np.array([[0], [1], [2], [last]]), np.arange(4.0)[:, None]
    _, found = Queries(test_set, *vectors, EvaluationConfig()).best_and_worst(5)
    assert [ranking.query.path for ranking in found] == worst
