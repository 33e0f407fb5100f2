"""Linking made-up embeddings, whose truth is known."""

from itertools import combinations

import numpy as np
import pytest

from experiments.bench.traffic import TRAVEL_TIME, Traffic, draw_traffic
from vehreid.gallery.linking import candidates
from vehreid.gallery.linking.traffic import Route, camera_counts, routes_of
from vehreid.gallery.linking.truth import pair_scores
from vehreid.gallery.linking.vehicles import Vehicles, find_vehicles


def link(traffic, timed=True, track=None, **settings):
    track = np.full(len(traffic.camera), -1) if track is None else track
    time = np.where(timed, traffic.time, np.nan)
    return find_vehicles(traffic.vectors, traffic.camera, track, time, **settings)


def f1(traffic, found):
    return pair_scores(found, traffic.camera, traffic.vehicle).f1


def half_shared(vehicles=200, cameras=2, **settings):
    return draw_traffic(np.tile([1, min(cameras, 4)], vehicles // 2), cameras, **settings)


def filmed(traffic, frames, shake=0.02):
    """Each row as several frames a fifth of a second apart, and the row of each frame."""
    rows = np.arange(len(traffic.camera)).repeat(frames)
    vectors, camera, time, vehicle = (column[rows] for column in traffic)
    vectors += np.random.default_rng(0).normal(0, shake, vectors.shape).astype(np.float32)
    return Traffic(vectors, camera, time + 0.2 * (np.arange(len(rows)) % frames), vehicle), rows


@pytest.mark.parametrize("cameras", [2, 8])
@pytest.mark.parametrize("times", ["all", "none", "some", "dates"])
def test_shared_vehicles_are_linked_and_the_others_left_alone(cameras, times):
    traffic = half_shared(cameras=cameras)
    if times == "dates":
        traffic.time[:] = 86_400
    timed = {"none": False, "some": traffic.vehicle % 4 < 2}.get(times, True)
    assert f1(traffic, link(traffic, timed)) > 0.95


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("own_look", [0.7, 0.3])
@pytest.mark.parametrize("cameras", [2, 16])
def test_look_alikes_are_not_linked_where_no_vehicle_is_shared(timed, own_look, cameras):
    found = link(draw_traffic(np.ones(600, int), cameras, own_look=own_look), timed)
    assert (np.bincount(found.vehicle)[found.vehicle] > 1).mean() < 0.05
    assert np.median(found.confidence) > 0.6  # that it was seen only here


def test_travel_times_tell_look_alikes_apart_and_are_reported():
    traffic = half_shared(1000, cameras=8, own_look=0.25)
    found = link(traffic)
    assert f1(traffic, found) > 0.9 > 0.7 > f1(traffic, link(traffic, timed=False))
    busiest = routes_of(found, traffic.camera, traffic.time, "01234567")[:8]
    assert {(r.from_camera, r.to_camera) for r in busiest} == {
        (str(n), str((n + 1) % 8)) for n in range(8)
    }
    assert [r.median_time for r in busiest] == pytest.approx([TRAVEL_TIME] * 8, rel=0.05)


@pytest.mark.parametrize("offset", [-100, 3600, 1e6])
def test_clocks_need_not_agree(offset):
    traffic = half_shared()
    assert f1(traffic, link(traffic._replace(time=traffic.time + offset * traffic.camera))) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_short_clip_is_enough(seed):
    traffic = draw_traffic(np.full(8, 2), 2, seed=seed)
    assert f1(traffic, link(traffic)) > 0.9


def test_the_unit_of_time_does_not_matter():
    traffic = half_shared(own_look=0.3)
    in_milliseconds = traffic._replace(time=1.7e12 + 1000 * traffic.time)
    assert np.array_equal(link(traffic).vehicle, link(in_milliseconds).vehicle)


def test_confidences_are_near_the_share_of_links_that_are_right():
    traffic = half_shared(1500, own_look=0.2)
    links = link(traffic).links
    right = np.array([traffic.vehicle[a] == traffic.vehicle[b] for a, b, _ in links])
    confidence = np.array([link.confidence for link in links])
    assert (np.diff(confidence) >= 0).all()
    for half in np.array_split(np.arange(len(links)), 2):
        assert right[half].mean() == pytest.approx(confidence[half].mean(), abs=0.1)
    surer = link(traffic, min_confidence=0.9).links
    assert surer == [link for link in links if link.confidence > 0.9] != links


def test_overlapping_cameras_see_one_vehicle_at_one_time():
    traffic = half_shared(cameras=4)
    traffic.time[:] = traffic.time[np.searchsorted(traffic.vehicle, traffic.vehicle)].round(1)
    assert f1(traffic, link(traffic)) > 0.95


@pytest.mark.parametrize("timed", [True, False])
def test_twins_side_by_side_stay_two_and_one_track_is_claimed_once(timed):
    traffic = draw_traffic(np.full(100, 2), 2)
    # The first vehicle gets a perfect twin in its first camera.
    twinned = Traffic(*(np.concatenate([column, column[:1]]) for column in traffic))
    vehicle = link(twinned, timed).vehicle
    assert vehicle[0] != vehicle[-1]
    assert np.array_equal(vehicle[2:-1:2], vehicle[3:-1:2])


@pytest.mark.parametrize("seed", range(3))
def test_no_vehicle_is_ever_in_one_camera_twice_at_once(seed):
    traffic, rows = filmed(half_shared(cameras=5, own_look=0.2, seed=seed), 3)
    traffic.time[2::3] += 60  # long tracks, of which many overlap
    found = link(traffic, track=rows)
    vehicle, camera, start = found.vehicle[::3], traffic.camera[::3], traffic.time[::3]
    together = (vehicle[:, None] == vehicle) & (camera[:, None] == camera)
    assert len(found.links) > 50
    assert not np.triu(together & (np.abs(start[:, None] - start) <= 60.4), 1).any()
    assert np.array_equal(found.vehicle, vehicle.repeat(3))


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("tracks", ["broken", "absent"])
def test_the_pieces_of_a_passage_are_joined_and_not_taken_for_strangers(timed, tracks):
    traffic, rows = filmed(half_shared(), 4)
    broken = 2 * rows + ((rows % 4 == 0) & (np.arange(len(rows)) % 4 > 1))
    found = link(traffic, timed, broken if tracks == "broken" else None)
    assert found.passage.max() == pytest.approx(rows.max(), rel=0.02)
    assert f1(traffic, found) > 0.95


def test_cameras_may_number_their_tracks_alike_and_may_be_unknown():
    traffic = half_shared()
    numbers = np.where(traffic.camera, traffic.camera.cumsum(), (1 - traffic.camera).cumsum())
    traffic.camera[traffic.vehicle == 0] = -1
    found = link(traffic, track=numbers)
    assert found.track.max() + 1 == len(numbers)
    assert f1(traffic, found) > 0.95


def test_the_approximate_index_and_wide_vectors_lose_little(monkeypatch):
    monkeypatch.setattr(candidates, "EXACT_UP_TO", 100)
    monkeypatch.setattr(candidates, "CELL", 40)
    traffic = half_shared(600, width=400)
    assert f1(traffic, link(traffic, timed=False)) > 0.98


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_tiny_and_odd_galleries_get_an_answer(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(2, 14))
    vectors = np.eye(4, dtype=np.float32)[random.integers(1 + seed % 4, size=count)]
    time = random.choice([np.nan, 0, 1, 5][: 1 + seed // 4 % 4], count)
    camera, track = random.integers(-1, 3, (2, count))
    found = find_vehicles(vectors, camera, track, time)
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    assert set(found.vehicle) == set(range(found.passage.max() + 1 - len(joins(found))))


def joins(found):
    return [link for link in found.links if found.passage[link.first] != found.passage[link.second]]


def test_scores_equal_a_count_of_all_pairs():
    random = np.random.default_rng(0)
    camera, linked, true = random.integers([[0], [0], [-1]], [[3], [6], [6]], (3, 40))
    track = random.permutation(np.arange(40).repeat(3))
    scores = pair_scores(
        Vehicles(track, track, linked[track], None, []), camera[track], true[track]
    )
    pairs = [p for p in combinations(np.flatnonzero(true >= 0), 2) if camera[p[0]] != camera[p[1]]]
    made, wanted = ({(a, b) for a, b in pairs if ids[a] == ids[b]} for ids in (linked, true))
    precision, recall = len(made & wanted) / len(made), len(made & wanted) / len(wanted)
    assert (scores.precision, scores.recall) == pytest.approx((precision, recall))
    assert scores.f1 == pytest.approx(2 * precision * recall / (precision + recall))


def test_routes_and_counts_of_a_known_day():
    # Vehicle 0 drives a, b, c and back to a. Vehicle 1 has no times. Vehicle 2 stays at c.
    vehicle, camera = np.array([[0, 0, 0, 0, 0, 1, 1, 2], [0, 0, 1, 2, 0, 1, 0, 2]])
    passage = np.array([0, 0, 1, 2, 3, 4, 5, 6])
    time = np.array([0, 2, 11, 31, 61, np.nan, np.nan, 5])
    found = Vehicles(passage, passage, vehicle, None, [])
    timed = {"ab": 10, "ac": 30, "bc": 20, "ba": 50, "ca": 30}
    assert set(routes_of(found, camera, time, "abc")) == {
        *(Route(*ends, 1, taken, taken, taken) for ends, taken in timed.items()),
        Route("a", "b", 1, None, None, None),
    }
    counts = [(c.vehicles, c.seen_only_here) for c in camera_counts(found, camera, "abc")]
    assert counts == [(2, 0), (2, 0), (2, 1)]
