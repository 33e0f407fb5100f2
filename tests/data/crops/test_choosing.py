import numpy as np

from vehreid.data.crops.choosing import _covered, choose
from vehreid.data.crops.tracks import Tracks


def chosen_frames(boxes, track=1, per_track=4):
    """`boxes` are frame, track, left, top, right, bottom, in a picture of 1000 x 500."""
    rows = np.array(sorted(boxes))
    ones = np.ones(len(rows))
    tracks = Tracks(rows[:, 0], rows[:, 1], rows[:, 2:].astype(float), ones, ones, ones.astype(str))
    chosen = tracks[choose(tracks, (1000, 500), per_track, min_size=16)]
    return chosen.frame[chosen.track == track].tolist()


def crossing(frames):
    return [(f, 1, 10 * f - 100, 200, 10 * f, 260) for f in frames]


def test_crops_are_whole_and_spread_over_the_track():
    frames = chosen_frames(crossing(range(110)))
    assert len(frames) == 4 and min(frames) > 10 and max(frames) < 100
    assert np.diff(frames).min() >= 20


def test_an_approaching_vehicle_is_taken_where_it_is_large():
    frames = chosen_frames([(f, 1, 100, 100, 120 + 2 * f, 120 + 2 * f) for f in range(100)])
    assert min(frames) >= 45 and max(frames) >= 90 and np.diff(frames).min() >= 8


def test_a_covered_stretch_is_avoided_even_if_what_covers_it_is_untracked():
    frames = chosen_frames(crossing(range(110)) + [(f, -1, 0, 220, 600, 300) for f in range(110)])
    assert len(frames) == 4 and min(frames) >= 68


def test_a_vehicle_that_is_always_at_the_edge_still_gets_crops():
    assert len(chosen_frames([(f, 1, 10 * f, 420, 10 * f + 100, 510) for f in range(1, 50)])) == 4


def test_slivers_specks_and_hidden_vehicles_get_none():
    assert chosen_frames(crossing(range(4))) == []
    assert chosen_frames([(0, 1, 0, 200, 18, 300)]) == []  # clipped by the tracker
    assert chosen_frames([(0, 1, 50, 50, 65, 65), (1, 1, 90, 90, 50, 50)]) == []
    behind_a_bus = [(0, 1, 50, 50, 90, 90), (0, 2, 40, 40, 200, 200)]
    assert (chosen_frames(behind_a_bus), chosen_frames(behind_a_bus, track=2)) == ([], [0])


def test_cover_is_what_a_loop_over_pairs_finds():
    rng = np.random.default_rng(0)
    frame, near = np.sort(rng.integers(12, size=60)), rng.integers(80, size=(60, 2))
    corners = np.hstack([near, near + rng.integers(1, 40, size=(60, 2))])
    masks = np.zeros((60, 120, 120), bool)
    for mask, (left, top, right, bottom) in zip(masks, corners, strict=True):
        mask[top:bottom, left:right] = True
    expected = [
        sum(
            masks[b][masks[a]].mean() * (1 if corners[b, 3] > corners[a, 3] else 0.3)
            for b in np.flatnonzero(frame == frame[a])
            if b != a
        )
        for a in range(60)
    ]
    covered = _covered(frame, corners, masks.sum(axis=(1, 2)))
    np.testing.assert_allclose(covered, np.minimum(expected, 1))
