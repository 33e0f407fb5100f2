import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vehreid.data.sampling import ViewSampler, epoch_batches, fit_batch
from vehreid.errors import InputError


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 30), min_size=4, max_size=40), st.integers(2, 6), st.integers(1, 3))
def test_batches_hold_distinct_vehicles_with_equal_groups(counts, group, devices):
    vehicles = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    shape = fit_batch(vehicles, 48, group, devices)
    batches = epoch_batches(vehicles, shape, np.random.default_rng(0))

    assert shape.size % devices == 0
    assert batches.shape == (max(1, len(vehicles) // shape.size), shape.size)
    for batch in batches:
        present, sizes = np.unique(vehicles[batch], return_counts=True)
        assert set(sizes) == {shape.images_per_vehicle}
        for vehicle in present:  # an image repeats only where its vehicle has too few
            distinct = len(set(batch[vehicles[batch] == vehicle]))
            assert distinct == min(counts[vehicle], shape.images_per_vehicle)


@pytest.mark.parametrize("group", [None, 4])
def test_an_epoch_shows_every_image_once_where_batches_allow(group):
    vehicles = np.repeat(np.arange(32), 8)
    batches = epoch_batches(vehicles, fit_batch(vehicles, 64, group), np.random.default_rng(0))
    assert sorted(batches.ravel()) == list(range(256))


@pytest.mark.parametrize(
    ("vehicles", "images", "devices", "size", "group", "notice"),
    [
        (100, 8, 2, 64, 4, None),
        (100, 8, 3, 60, 4, "3 devices do not divide 64"),
        (100, 2, 1, 64, 2, "32 vehicles x 2 images"),
        (5, 8, 1, 20, 4, "40 images of 5 vehicles"),
    ],
)
def test_a_batch_is_adapted_with_a_notice(vehicles, images, devices, size, group, notice):
    shape = fit_batch(np.repeat(np.arange(vehicles), images), 64, 4, devices)
    assert (shape.size, shape.images_per_vehicle) == (size, group)
    assert notice in shape.notice if notice else shape.notice is None


def test_a_batch_that_groups_do_not_divide_is_rounded_with_a_notice():
    assert "Batches hold 28 images" in fit_batch(np.repeat(np.arange(20), 8), 30, 4).notice


@pytest.mark.parametrize(
    ("vehicles", "cause"), [([0, 0, 0], "2 vehicles"), ([0, 1, 2], "2 images")]
)
def test_a_batch_that_cannot_be_made_is_refused(vehicles, cause):
    with pytest.raises(InputError, match=f"{cause}.*3 images of"):
        fit_batch(np.array(vehicles), 64, 4)


def test_a_missing_view_is_borrowed_from_the_nearest():
    vehicles, viewpoints = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 3, 4, 2, 2])
    sampler = ViewSampler(vehicles, viewpoints, np.arange(5))
    rows = sampler.draw(np.repeat([0, 1], 100), np.random.default_rng(0))
    assert [set(column) for column in rows[:100].T] == [{0, 1}, {0, 1}, {2}, {2}, {2}]
    assert [set(column) for column in rows[100:].T] == [{4, 5}, {4, 5}, {4, 5}, {3, 4, 5}, {3}]
