"""Each pair's chance of being one vehicle, learned by expectation-maximisation."""

import numpy as np

from vehreid.gallery.linking.appearance import Appearance, levels_of
from vehreid.gallery.linking.priors import Timed, Untimed
from vehreid.gallery.linking.tracks import Numbers, Pairs, Tracks
from vehreid.scoring.distances import Indices

ROUNDS = 20
PASSES = 4  # of belief propagation


def chances_of(tracks: Tracks, pairs: Pairs) -> Numbers:
    """Each round weighs the pairs, then learns from them how matches look and travel."""
    ticks = len(np.unique(tracks.start[tracks.timed]))  # dates alone tell no travel time
    timed = tracks.both_timed(pairs) & (ticks**3 > tracks.timed.sum())
    kinds = (Timed, timed), (Untimed, ~timed)
    priors = [(kind(tracks, pairs[own]), own) for kind, own in kinds if own.any()]
    appearance, levels = Appearance(tracks), levels_of(pairs.similarity)
    odds, places = np.empty(len(pairs)), np.empty((2, len(pairs)), int)
    for prior, own in priors:
        odds[own], places[:, own] = prior.guess(), prior.places
    places = np.unique(places, return_inverse=True)[1].reshape(2, -1)
    for _ in range(ROUNDS):
        chances = shared_out(odds * appearance.ratios()[levels], places)
        appearance.learn(levels, chances)
        for prior, own in priors:
            odds[own] = prior.odds(chances[own])
    return shared_out(odds * appearance.ratios()[levels], places)


def shared_out(odds: Numbers, places: Indices) -> Numbers:
    """Each pair's chance, given that it needs two `places` and that a place takes one pair at most.

    This is belief propagation for matchings (Williams and Lau, 2014). The chances of the pairs
    that want one place add up to less than 1; the rest is the chance that it stays empty.
    """

    def totals(claims: Numbers) -> Numbers:
        return np.add(1, np.bincount(places.ravel(), claims.ravel()), dtype=float)[places]

    claims = np.array([odds, odds])
    for _ in range(PASSES):  # a claim on one place is weakened by the rivals for the other
        claims = odds / np.maximum(totals(claims) - claims, 1)[::-1]
    return (claims / totals(claims)).min(axis=0)
