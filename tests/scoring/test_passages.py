import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from vehreid.scoring.labels import Labels


@pytest.mark.parametrize("seed", range(10))
def test_a_passage_is_all_that_tracks_and_bursts_connect_within_a_vehicle(seed):
    vehicle, *frames = np.random.default_rng(seed).integers(
        [[0], [-1], [-1]], [[2], [60], [60]], (3, 200)
    )
    linked = sum((label[:, None] == label) & (label >= 0) for label in frames)
    _, expected = connected_components(linked * (vehicle[:, None] == vehicle))
    found = Labels.from_columns(vehicle, track=frames[0], burst=frames[1]).passage
    assert ((found[:, None] == found) == (expected[:, None] == expected)).all()
