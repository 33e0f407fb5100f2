"""Which tracks of two cameras show one vehicle.

Two tracks are a pair if each is the other's best match. Even cameras that share no vehicle have
many such pairs. To see how those score, the pairs are struck out and the tracks are matched again:
these decoys are wrong, and a pair is kept only where pairs far outnumber decoys.

Being second best, decoys score too low to tell whether the cameras share any vehicle at all, and a
wrong pair that has been trained on looks right ever after. So no pair is kept until the pairs
outscore those that the same matching finds among strangers: the tracks of one camera.
"""

from typing import NamedTuple

import torch
from scipy.special import bdtrc
from torch import Tensor

from vehreid.methods.unlabelled.travel import time_evidence

CANDIDATES = 32  # for each track, in each other camera
CLOSEST = 5  # of them tell how crowded a track's neighbourhood is
FEWEST_TRACKS = 3  # that a camera needs in order to have decoys
BLOCK = 2**24  # similarities held at once
LUCK = 0.005  # pairs outscore strangers if luck gives such a lead less often than this


class Tracks(NamedTuple):
    """Of one camera."""

    vectors: Tensor  # (T, D), of length 1
    times: Tensor  # (T,), NaN where not known


class Pairs(NamedTuple):
    first: Tensor  # a track of one camera
    second: Tensor  # its partner in the other
    score: Tensor

    def best(self, count: int) -> "Pairs":
        return Pairs(*(column[:count] for column in self))


class _Shortlists(NamedTuple):
    """For each track of one camera, a few of the other camera's, the most similar first."""

    scores: Tensor  # (T, CANDIDATES)
    others: Tensor

    def plus(self, change: Tensor) -> "_Shortlists":
        scores, order = (self.scores + change).sort(dim=1, descending=True, stable=True)
        return _Shortlists(scores, self.others.gather(1, order))

    def without(self, tracks: Tensor, partners: Tensor) -> "_Shortlists":
        """Each list loses one entry: its track's partner, or else its last."""
        change = torch.zeros_like(self.scores)
        change[tracks] = torch.where(self.others[tracks] == partners[:, None], -torch.inf, 0)
        return _Shortlists(*(column[:, :-1] for column in self.plus(change)))


def match(one: Tracks, other: Tracks, decoy_share: float, time_weight: float) -> Pairs:
    forth, back = _nearest(one.vectors, other.vectors), _nearest(other.vectors, one.vectors)
    pairs = _sure_pairs(forth, back, decoy_share)

    # The pairs found by appearance teach the travel time, which then weighs every candidate.
    trips = other.times[pairs.second] - one.times[pairs.first]
    there = other.times[forth.others] - one.times[:, None]
    here = other.times[:, None] - one.times[back.others]
    by_chance = torch.cat([there[:, 1:].flatten(), here[:, 1:].flatten()])
    forth = forth.plus(time_weight * time_evidence(there, trips, by_chance))
    back = back.plus(time_weight * time_evidence(here, trips, by_chance))
    pairs = _sure_pairs(forth, back, decoy_share)
    if len(pairs.score) and not _outscore_strangers(_mutual(forth, back), one, other):
        return pairs.best(0)
    return pairs


def _nearest(vectors: Tensor, others: Tensor) -> _Shortlists:
    count, rows = min(CANDIDATES, len(others)), max(1, BLOCK // len(others))
    found = [(part @ others.T).topk(count, dim=1) for part in vectors.split(rows)]
    return _Shortlists(*map(torch.cat, zip(*found, strict=True)))


def _sure_pairs(forth: _Shortlists, back: _Shortlists, decoy_share: float) -> Pairs:
    """The most pairs, best first, whose scores no more than `decoy_share` as many decoys reach."""
    pairs = _mutual(forth, back)
    decoys = _mutual(
        forth.without(pairs.first, pairs.second), back.without(pairs.second, pairs.first)
    )
    reaching = torch.searchsorted(-decoys.score, -pairs.score, right=True)
    taken = torch.arange(1, len(reaching) + 1, device=reaching.device)
    allowed = taken[reaching + 1 <= decoy_share * taken]  # one more, so that luck admits few
    return pairs.best(int(allowed[-1]) if len(allowed) else 0)


def _outscore_strangers(pairs: Pairs, one: Tracks, other: Tracks) -> bool:
    """Whether, down to some score, pairs lead strangers by more than a tossed coin would."""
    likest = (one.vectors[pairs.first] * other.vectors[pairs.second]).sum(dim=1).max()
    cameras = [_without_repeats(tracks.vectors, likest) for tracks in (one, other)]
    if (fewest := min(map(len, cameras))) < FEWEST_TRACKS:
        return False
    strangers = torch.cat([_scores_within(vectors, fewest) for vectors in cameras])
    reaching = torch.searchsorted((-strangers).sort().values, -pairs.score, right=True).tolist()
    return any(bdtrc(ahead, ahead + 1 + count, 0.5) < LUCK for ahead, count in enumerate(reaching))


def _without_repeats(vectors: Tensor, likest: Tensor) -> Tensor:
    """Tracks that are more alike than any pair may be one vehicle, as when a track was broken."""
    own = torch.arange(len(vectors), device=vectors.device)
    scores, others = _nearest(vectors, vectors).without(own, own)
    return vectors[(scores[:, 0] <= likest) | (others[:, 0] > own)]


def _scores_within(vectors: Tensor, count: int) -> Tensor:
    """Of the pairs of `count` of the tracks with all. Scores depend on how many each side has."""
    places = torch.arange(count, device=vectors.device)
    some = places * len(vectors) // count
    pairs = _mutual(
        _nearest(vectors[some], vectors).without(places, some),
        _nearest(vectors, vectors[some]).without(some, places),
    )
    found_twice = torch.isin(pairs.second, some) & (pairs.second < some[pairs.first])
    return pairs.score[~found_twice]


def _mutual(forth: _Shortlists, back: _Shortlists) -> Pairs:
    """Best first. A plain white car is near to many, which says less (Conneau et al. 2018)."""
    crowded, crowded_back = (lists.scores[:, :CLOSEST].mean(dim=1) for lists in (forth, back))
    forth = forth.plus(-(crowded[:, None] + crowded_back[forth.others]) / 2)
    back = back.plus(-(crowded_back[:, None] + crowded[back.others]) / 2)
    scores, first = forth.scores[:, 0].sort(descending=True, stable=True)
    second = forth.others[first, 0]
    mutual = back.others[second, 0] == first
    return Pairs(first[mutual], second[mutual], scores[mutual])
