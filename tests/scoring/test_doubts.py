import numpy as np
import pytest

from tests.scoring.reference import unit
from vehreid.scoring import doubts
from vehreid.scoring.doubts import Fit
from vehreid.scoring.labels import Labels


@pytest.mark.parametrize("seed", range(8))
def test_the_fit_equals_a_brute_force(seed, monkeypatch):
    monkeypatch.setattr(doubts, "TILE_ROWS", 7)
    random = np.random.default_rng(seed)
    vectors = unit(random.normal(size=(60, 5))).astype(np.float32)
    ids = random.integers(2 + 4 * seed, size=60)
    cameras, tracks = random.integers(seed % 3 + 1, size=60), random.integers(2, size=60)

    fit = Fit.of(vectors, Labels.from_columns(ids, camera=cameras, track=tracks))

    similarities, own = vectors @ vectors.T, []
    for row, same in enumerate(ids[:, None] == ids):
        sightings = cameras if len(set(cameras[same])) > 1 else tracks
        others = similarities[row, same & (sightings != sightings[row])]
        own.append(others.mean() if len(others) else np.nan)
    rivals = np.where(ids[:, None] == ids, -np.inf, similarities)
    np.testing.assert_allclose(fit.own, own, atol=1e-6)
    assert fit.rival.tolist() == rivals.argmax(axis=1).tolist()
    expected = rivals.max(axis=1) - np.nan_to_num(own, nan=np.nanmedian(own))
    np.testing.assert_allclose(fit.doubt(), expected, atol=1e-6)


def test_ids_that_are_all_seen_once_are_ordered_by_their_rivals():
    vectors = unit(np.array([[1, 0], [0, 1], [0.1, 1]]))
    doubt = Fit.of(vectors, Labels.from_columns(np.arange(3))).doubt()
    assert doubt[0] < doubt[1] == pytest.approx(doubt[2])
