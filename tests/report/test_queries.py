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
