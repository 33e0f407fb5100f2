"""Finding the pieces of one passage: a track that the tracker broke, or frames without a track.

They must be joined first, since all other pairs of one camera's tracks are taken for strangers.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from vehreid.gallery.linking.candidates import candidates, nearest
from vehreid.gallery.linking.tracks import Numbers, Pairs, Tracks
from vehreid.scoring.distances import Indices

SURE = 0.8  # a wrong join does more harm than a missed one
LEAST_SIMILARITY = 0.5
FOLLOWERS = 12  # the tracks that start next after one has ended
LATER_ONES, HORIZON = 24, 1024  # a sample of the tracks after those, up to this many places on
LONGEST_BREAK = 10  # times a usual track's length; after a longer one the vehicle has come back


def pieces(tracks: Tracks) -> tuple[Pairs, Numbers]:
    """Pairs that are surely one passage, and their chances."""
    kinds = _with_times(tracks), _without_times(tracks)
    joined = Pairs.join(pairs for pairs, _ in kinds)
    chance = np.concatenate([chances for _, chances in kinds])
    sure = (chance >= SURE) & (joined.similarity >= LEAST_SIMILARITY)
    return joined[sure], chance[sure]


def _with_times(tracks: Tracks) -> tuple[Pairs, Numbers]:
    """A similarity marks pieces if it is far commoner just after a track than later on."""
    soon, later = _soon_and_later(tracks)
    if not len(soon):
        return Pairs.none(), np.empty(0)
    breaks = tracks.start[soon.second] - tracks.end[soon.first]
    # Single frames have no length, so the time from one to the next stands in for it.
    usual = np.nanmedian(tracks.end - tracks.start) or np.quantile(breaks, 0.25 / FOLLOWERS)
    short = breaks <= LONGEST_BREAK * usual
    return soon[short], _excess(soon, len(soon), later, len(later))[short]


def _soon_and_later(tracks: Tracks) -> tuple[Pairs, Pairs]:
    random = np.random.default_rng(0)
    soon, later = [Pairs.none()], [Pairs.none()]
    for own in tracks.by_camera():
        own = own[tracks.timed[own]]
        follower = np.searchsorted(tracks.start[own], tracks.end[own], side="right")[:, None]
        count = min(FOLLOWERS, len(own) // 4)
        further = count + random.permutation(min(HORIZON, len(own)))[:LATER_ONES]
        soon.append(_pairs_at(tracks, own, follower + np.arange(count)))
        later.append(_pairs_at(tracks, own, follower + further))
    return Pairs.join(soon), Pairs.join(later)


def _pairs_at(tracks: Tracks, own: Indices, places: Indices) -> Pairs:
    rows, columns = np.nonzero(places < len(own))
    return tracks.pairs(own[rows], own[places[rows, columns]])


def _without_times(tracks: Tracks) -> tuple[Pairs, Numbers]:
    """A similarity marks pieces if it is far commoner within cameras than between them."""
    if tracks.timed.all():
        return Pairs.none(), np.empty(0)
    pairs = candidates(tracks, nearest(tracks)[1])
    inside = tracks.in_one_camera(pairs)
    sizes = np.unique(tracks.camera, return_counts=True)[1]
    all_within = int(sizes @ (sizes - 1)) // 2
    all_between = int(sizes @ (len(tracks) - sizes)) // 2
    within = pairs[inside]
    excess = _excess(within, all_within, pairs[~inside], all_between)
    untimed = ~tracks.both_timed(within)
    return within[untimed], excess[untimed]


def _excess(suspects: Pairs, of_suspects: int, controls: Pairs, of_controls: int) -> Numbers:
    """At each suspect's similarity, the share of the suspects that the controls do not explain.

    Each kind is the most similar part, or the whole, of as many pairs as its count says.
    """
    similarity = np.concatenate([suspects.similarity, controls.similarity, [np.inf]])
    is_suspect = np.arange(len(similarity)) < len(suspects)
    weights = 1 / np.maximum(np.where(is_suspect, of_suspects, of_controls), 1)
    weights[-1] = weights.max()  # an imagined control, so that a few flukes are not believed
    order, share = np.argsort(similarity), np.empty(len(similarity))
    share[order] = isotonic_regression(is_suspect[order], weights=weights[order]).x
    return 2 - 1 / share[is_suspect]
