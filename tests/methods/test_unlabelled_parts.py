"""Matching, joining, whitening and the loss, on vectors whose answer is known."""

import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import SupConLoss

from vehreid import Sightings, unit
from vehreid.methods.unlabelled import matching
from vehreid.methods.unlabelled.grouping import group_tracks, join
from vehreid.methods.unlabelled.loss import contrastive_loss
from vehreid.methods.unlabelled.matching import Tracks, match
from vehreid.methods.unlabelled.network import Whitening
from vehreid.methods.unlabelled.travel import time_evidence

TRACKS = 400


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def two_cameras(shared, noise, delay=torch.nan):
    """Track N of each is one vehicle, for N below `shared`."""
    looks, times = torch.randn(2, TRACKS, 32), 3600 * torch.rand(2, TRACKS, dtype=torch.float64)
    looks[1, :shared] = looks[0, :shared]
    times[1, :shared] = times[0, :shared] + 3 * torch.randn(shared)
    times[1] += delay
    return [
        Tracks(unit(v + noise * torch.randn_like(v)), t) for v, t in zip(looks, times, strict=True)
    ]


def right_and_wrong(pairs, shared):
    right = int(((pairs.first == pairs.second) & (pairs.first < shared)).sum())
    return right, len(pairs.first) - right


def test_with_no_limit_on_decoys_pairs_are_the_mutual_best_of_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(matching, "BLOCK", 7 * TRACKS)
    one, other = two_cameras(200, 0.7)
    alike = one.vectors @ other.vectors.T
    alike -= (alike.topk(5, 1).values.mean(1)[:, None] + alike.topk(5, 0).values.mean(0)) / 2
    mutual = (alike == alike.amax(0)) & (alike == alike.amax(1, keepdim=True))
    pairs = match(one, other, decoy_share=1e9, time_weight=1)
    assert sorted(torch.stack(pairs[:2], 1).tolist()) == mutual.nonzero().tolist()
    torch.testing.assert_close(pairs.score, alike[pairs.first, pairs.second])


@pytest.mark.parametrize("shared", [0, 40, 400])
def test_decoys_rule_out_most_wrong_pairs_and_few_right_ones(shared):
    cameras = two_cameras(shared, 0.5)
    right, wrong = right_and_wrong(match(*cameras, 0.3, 0), shared)
    assert right >= 0.95 * shared
    assert wrong <= right_and_wrong(match(*cameras, 1e9, 0), shared)[1] / 2


@pytest.mark.parametrize("delay", [torch.nan, 60])
@pytest.mark.parametrize("tracks", [3, 60, TRACKS])
def test_cameras_that_share_no_vehicle_have_no_pairs(tracks, delay):
    one, other = two_cameras(0, 0.5, delay)
    one = Tracks(one.vectors[:tracks], one.times[:tracks])
    assert not len(match(one, other, 0.4, 0.12).score)


def test_broken_tracks_do_not_hide_the_shared_vehicles():
    def with_pieces(tracks):
        pieces = unit(tracks.vectors[-100:] + 0.02 * torch.randn(100, 32))
        return Tracks(torch.cat([tracks.vectors, pieces]), tracks.times.repeat(2)[: TRACKS + 100])

    assert right_and_wrong(match(*map(with_pieces, two_cameras(40, 0.5)), 0.4, 0), 40)[0] >= 38


def test_tracks_that_all_look_the_same_have_no_pairs():
    one, other = two_cameras(TRACKS, 0.5)
    same = Tracks(one.vectors[:1].repeat(TRACKS, 1), one.times)
    assert not len(match(same, other, 1e9, 0).score)


@pytest.mark.parametrize("delay", [60, -1e9])
def test_travel_times_find_pairs_that_looks_alone_do_not(delay):
    cameras = two_cameras(300, 1.0, delay)
    by_looks, with_times = (right_and_wrong(match(*cameras, 0.3, w), 300) for w in (0, 0.05))
    assert with_times[0] > 1.4 * by_looks[0]
    assert with_times[1] < by_looks[1]


def test_evidence_is_the_ratio_of_two_densities():
    trips, by_chance = torch.linspace(50, 60, 10_000), torch.linspace(0, 100, 100_000)
    delays = torch.tensor([55, 5, torch.nan])
    usual, unheard_of, unknown = time_evidence(delays, trips, by_chance)
    assert usual == pytest.approx(np.log(10), abs=0.05)
    assert unheard_of < -3
    assert unknown == 0
    assert not time_evidence(delays, trips[:3], by_chance).any()


def test_joining_never_puts_a_vehicle_in_one_camera_twice():
    links = [(0.7, 2, 3), (0.9, 0, 1), (0.8, 1, 2), (0.6, 0, 2), (0.5, 3, 4)]
    assert join(links, np.array([0, 1, 2, 0, 1, 2])).tolist() == [0, 0, 0, 3, 3, 5]


def test_one_link_does_not_join_two_groups():
    links = [(0.9, 0, 1), (0.8, 2, 3), (0.7, 1, 2)]
    assert join(links, np.arange(4)).tolist() == [0, 0, 2, 2]
    assert join([*links, (0.6, 3, 0)], np.arange(4)).tolist() == [0, 0, 0, 0]


def test_tracks_are_grouped_across_many_tinted_cameras():
    vehicle, camera = np.divmod(np.arange(60 * 4), 4)
    track = np.repeat(np.arange(len(vehicle)), 3)
    looks = torch.randn(60, 64)[vehicle] + 5 * torch.randn(4, 64)[camera]
    images = looks[track] + torch.randn(len(track), 64)
    sightings = Sightings(track.astype(str), camera[track], track, np.full(len(track), np.nan))
    groups = group_tracks(images, sightings, 0.3, 0.03, torch.device("cpu"))
    assert groups.tolist() == (4 * vehicle).tolist()


def test_whitening_is_the_inverse_root_of_the_shrunken_scatter():
    features, vehicles = torch.randn(90, 5) @ torch.randn(5, 5), 2 * (torch.arange(90) // 3)
    whitening = Whitening(5)
    whitening.fit(features, vehicles, shrinkage=0.5)
    trios = features.view(30, 3, 5)
    scatter = (trios - trios.mean(1, keepdim=True)).flatten(0, 1).T.cov()
    shrunken = torch.eye(5) + scatter / scatter.diag().mean() / 0.5
    torch.testing.assert_close(whitening.projection.matrix_power(2), shrunken.inverse())
    torch.testing.assert_close(whitening(features).mean(0), torch.zeros(5))

    whitening.fit(features, torch.arange(90), shrinkage=0.5)  # nothing is matched
    torch.testing.assert_close(whitening.projection, torch.eye(5))


def test_the_loss_is_the_supervised_contrastive_one():
    features, groups = unit(torch.randn(12, 8)), torch.tensor([5] * 6 + [2, 9] * 3)
    expected = SupConLoss(temperature=0.2)(features, groups)
    torch.testing.assert_close(contrastive_loss(features, groups, 0.2), expected)
