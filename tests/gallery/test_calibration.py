"""Thresholds, held to their rate on fresh vehicles."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from vehreid.errors import InputError
from vehreid.gallery.calibration import Calibration, Rates
from vehreid.scoring.labels import Labels


def fleet(vehicles, seed):
    """Four images of each vehicle, from two cameras."""
    random, rows = np.random.default_rng(seed), np.arange(4 * vehicles)
    vectors = random.normal(size=(vehicles, 12))[rows // 4] + random.normal(0, 0.4, (len(rows), 12))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors, Labels.from_columns(rows // 4, camera=rows % 2, image=rows)


@pytest.fixture(scope="module")
def calibration():
    return Calibration.fit(*fleet(600, seed=0), 0.1)


@pytest.mark.parametrize("size", [40, 200, 2000, 10_000])
def test_the_rate_per_search_holds_in_galleries_of_any_size(calibration, size):
    galleries = [fleet(size // 4, seed)[0] for seed in range(1, 9)]
    strangers = [fleet(100, seed)[0] for seed in range(11, 19)]
    nearest = np.array([cdist(*pair).min(1) for pair in zip(strangers, galleries, strict=True)])
    assert 0.05 < np.mean(nearest < calibration.threshold(size)) < 0.125


def test_the_threshold_falls_as_the_gallery_grows_until_the_evidence_ends(calibration):
    sizes, thresholds = np.transpose(calibration.thresholds)
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(thresholds) <= 0).all()
    assert calibration.largest_gallery == int(2396 * 0.1 * 2401)
    vectors, labels = fleet(600, seed=0)
    closest = cdist(vectors, vectors)[labels.vehicle[:, None] != labels.vehicle].min()
    assert calibration.threshold(10**9) == pytest.approx(closest, abs=1e-5)


def test_the_rates_reached_are_those_of_a_brute_force(calibration):
    vectors, labels = fleet(150, seed=1)
    rates = Rates.measure(calibration, vectors, labels)
    assert (rates.vehicles, rates.searches, rates.gallery_size) == (150, 600, 596)
    near = cdist(vectors, vectors) < calibration.threshold(596)
    same = labels.vehicle[:, None] == labels.vehicle
    elsewhere = labels.camera[:, None] != labels.camera
    assert rates.false_match_rate == pytest.approx((near & ~same).any(axis=1).mean())
    assert rates.pair_false_match_rate == pytest.approx(near[~same].mean())
    assert rates.true_match_rate == pytest.approx((near & same & elsewhere).any(axis=1).mean())


@pytest.mark.parametrize(
    ("rate", "message"),
    [(0.001, "about 1,000 held-out images"), (0, "between"), (5, "between"), (np.nan, "between")],
)
def test_a_rate_that_cannot_be_measured_is_refused(rate, message):
    with pytest.raises(InputError, match=message):
        Calibration.fit(*fleet(50, seed=0), rate)
