from itertools import product

import numpy as np
import pytest

from vehreid.gallery.linking.chances import shared_out
from vehreid.gallery.linking.grouping import group
from vehreid.gallery.linking.tracks import Pairs, Tracks


@pytest.mark.parametrize("seed", range(5))
def test_chances_equal_a_sum_over_all_matchings(seed):
    places = np.array([[0, 0, 0, 1, 1, 2], [3, 4, 5, 5, 6, 6]])  # a tree, where they are exact
    odds = np.exp(np.random.default_rng(seed).normal(0, 2, 6))
    choices = np.array(list(product([False, True], repeat=6)))
    matchings = np.array([c for c in choices if len(set(places[:, c].flat)) == 2 * c.sum()])
    weights = np.where(matchings, odds, 1).prod(axis=1)
    assert shared_out(odds, places) == pytest.approx(weights @ matchings / weights.sum())


@pytest.mark.parametrize(
    ("start", "taken"),
    [([0, 3, 6, 9], [0, 1, 2]), ([0, 1, 1, 2], [0, 1]), ([0, 3, 6, np.nan], [0, 1])],
)
def test_a_chain_may_not_lead_back_to_a_camera_while_the_vehicle_is_there(start, taken):
    start = np.array(start, float)
    tracks = Tracks.of(np.zeros((4, 1)), np.array([0, 1, 2, 0]), start, start + 2)
    groups, made = group(tracks, Pairs(np.arange(3), np.arange(1, 4), np.ones(3)), True)
    assert made.tolist() == taken
    assert groups.max() == 3 - len(taken)
