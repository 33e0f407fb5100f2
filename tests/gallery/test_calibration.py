"""Thresholds, held to their bound on fresh vehicles."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import betainc
from scipy.stats import binom

from vehreid.errors import InputError
from vehreid.gallery.fitting import Rates, Target, fit
from vehreid.scoring.labels import Labels

WIDTH = 12


def fleet(vehicles, seed, noise=0.4, images=4):
    """Images of each vehicle, from two cameras. Every one is uniform on the unit sphere."""
    random, rows = np.random.default_rng(seed), np.arange(images * vehicles)
    vectors = random.normal(size=(vehicles, WIDTH))[rows // images]
    vectors += random.normal(0, noise, vectors.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors, Labels.from_columns(rows // images, camera=rows % 2, image=rows)


def true_rate(threshold, vehicles):
    """In a gallery of one image of each of so many vehicles, from the area of a spherical cap."""
    return 1 - (1 - betainc((WIDTH - 1) / 2, (WIDTH - 1) / 2, threshold**2 / 4)) ** vehicles


@pytest.fixture(scope="module")
def calibration():
    return fit(*fleet(600, seed=0), Target(0.1, images_per_vehicle=4))


@pytest.mark.parametrize("noise", [0.01, 0.4], ids=["neighbouring frames", "different views"])
def test_the_rate_is_a_bound_at_its_confidence_in_galleries_of_any_size(noise):
    rates = []
    for seed in range(80):
        fitted = fit(*fleet(100, seed, noise, images=3), Target(0.1, confidence=0.9))
        sizes = 10, 99, fitted.largest_gallery
        rates.append([true_rate(fitted.threshold(size), size) for size in sizes])
    assert ((np.array(rates) > 0.1).sum(axis=0) <= binom.ppf(0.99, 80, 0.1)).all()
    assert np.median(rates, axis=0)[:2].min() > 0.01  # and not by answering "no match" to all


@pytest.mark.parametrize("size", [40, 200, 2000, 10_000])
def test_the_rate_holds_with_several_images_of_each_vehicle(calibration, size):
    galleries = [fleet(size // 4, seed)[0] for seed in range(1, 9)]
    strangers = [fleet(100, seed)[0] for seed in range(11, 19)]
    nearest = np.array([cdist(*pair).min(1) for pair in zip(strangers, galleries, strict=True)])
    assert 0.03 < np.mean(nearest < calibration.threshold(size)) < 0.1


def test_more_frames_of_the_same_vehicles_are_no_more_evidence():
    vectors, labels = fleet(100, seed=0, images=1)
    rows = np.repeat(np.arange(100), 10)
    once = fit(vectors, labels, Target(0.1))
    repeated = fit(vectors[rows], labels[rows], Target(0.1))
    assert (
        repeated.largest_gallery == once.largest_gallery == int(99 * 0.1 / (1 - 0.05 ** (1 / 50)))
    )
    assert repeated.threshold(99) == pytest.approx(once.threshold(99), abs=1e-5)
    with pytest.raises(InputError, match="needs 598 vehicles, not 100"):
        fit(vectors[rows], labels[rows], Target(0.01))


@pytest.mark.parametrize("size", [1, 100, 1000])
def test_the_vehicles_said_to_be_needed_are_just_enough(size):
    target = Target(0.2)
    needed = target.vehicles_needed(size)
    assert fit(*fleet(needed, 0, images=1), target).largest_gallery >= size
    if size > 1:
        assert fit(*fleet(needed - 1, 0, images=1), target).largest_gallery < size


def test_the_threshold_falls_as_the_gallery_grows_until_the_evidence_ends(calibration):
    sizes, thresholds = np.transpose(calibration.thresholds)
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(thresholds) <= 0).all()
    vectors, labels = fleet(600, seed=0)
    closest = cdist(vectors, vectors)[labels.vehicle[:, None] != labels.vehicle].min()
    assert calibration.threshold(10**9) == pytest.approx(closest, abs=1e-5)
    assert [calibration.bound(size) for size in (1, 3 * sizes[-1])] == pytest.approx([0.1, 0.3])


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


@pytest.mark.parametrize("settings", [(0,), (5,), (np.nan,), (0.1, 95), (0.1, 0.9, 0)])
def test_a_target_that_means_nothing_is_refused(settings):
    with pytest.raises(InputError, match=r"between|at least"):
        Target(*settings)
