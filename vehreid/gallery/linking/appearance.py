"""How much a similarity speaks for one vehicle.

Two tracks of one camera are nearly always two vehicles. They show how alike strangers look to
this model in this traffic, which is why no labels are needed.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from vehreid.gallery.linking.tracks import Numbers, Tracks
from vehreid.scoring.distances import Floats, Indices, spans

LEVELS = np.linspace(-1, 1, 401)  # of similarity
BLOCK = 2048  # tracks of one camera that are all compared with each other
BANDWIDTH = 0.08  # of the smoothing, which narrows as pairs are added
# Where the data say little, this many pairs of strangers are assumed, and as many matches.
ASSUMED_PAIRS = 10
MATCH_MEAN, MATCH_SPREAD = 0.75, 0.12
MARGIN = 1.25  # by which strangers between cameras are overestimated, to be safe


def levels_of(similarity: Floats) -> Indices:
    return np.rint((similarity.clip(-1, 1) + 1) * (len(LEVELS) // 2)).astype(np.intp)


def count_within_cameras(tracks: Tracks) -> Numbers:
    """How many pairs of one camera's tracks there are at each level of similarity."""
    blocks = (own[part] for own in tracks.by_camera() for part in spans(len(own), BLOCK))
    return sum((_count(tracks, block, True) for block in blocks), np.zeros(len(LEVELS)))


def count_between_cameras(tracks: Tracks) -> Numbers:
    shuffled = np.random.default_rng(0).permutation(len(tracks))
    blocks = (shuffled[part] for part in spans(len(tracks), BLOCK))
    return sum((_count(tracks, block, False) for block in blocks), np.zeros(len(LEVELS)))


def _count(tracks: Tracks, block: Indices, one_camera: bool) -> Numbers:
    camera = tracks.camera[block]
    chosen = np.tril((camera[:, None] == camera) == one_camera, k=-1)
    levels = levels_of(tracks.similarities(block, block)[chosen])
    return np.bincount(levels, minlength=len(LEVELS)).astype(float)


def smoothed(counts: Numbers) -> tuple[Numbers, float]:
    """The counts, with none left at zero, and what one pair adds to its own level."""
    width = BANDWIDTH * max(counts.sum(), 1) ** -0.2
    kernel = np.exp(-np.abs(LEVELS[:, None] - LEVELS) / width)
    kernel /= kernel.sum(axis=0).max()
    assumed = 1.01 - LEVELS
    return kernel @ counts + ASSUMED_PAIRS * assumed / assumed.sum(), kernel.max()


def _strangers_between_cameras(tracks: Tracks) -> Numbers:
    """Their share at each level of similarity.

    Strangers in one camera share its angle, so they look more alike than those in two. That shows
    where high similarities are rarer between cameras, even with the matches counted among them.
    """
    within, between = count_within_cameras(tracks), count_between_cameras(tracks)
    above_within, above_between = (counts[::-1].cumsum()[::-1] for counts in (within, between))
    at_most = above_between + 2 * np.sqrt(above_between) + ASSUMED_PAIRS
    rarer = MARGIN * at_most / at_most[0] * above_within[0] / np.maximum(above_within, 1e-9)
    strangers = smoothed(within * np.minimum.accumulate(rarer.clip(max=1)))[0]
    # Look-alikes may form a second peak, which lies lower between cameras than within one.
    usual = strangers.argmax()
    strangers[usual:] = np.maximum.accumulate(strangers[usual:][::-1])[::-1]
    return strangers / strangers.sum()


class Appearance:
    """The similarities of strangers are counted. Those of matches are fitted with a bell curve."""

    def __init__(self, tracks: Tracks) -> None:
        self._strangers = _strangers_between_cameras(tracks)
        self._mean, self._spread = MATCH_MEAN, 2 * MATCH_SPREAD

    def learn(self, levels: Indices, chances: Numbers) -> None:
        """From the pairs' levels of similarity, and their chances of being matches."""
        counts = np.bincount(levels, chances, len(LEVELS))
        total = counts.sum() + ASSUMED_PAIRS
        self._mean = (counts @ LEVELS + ASSUMED_PAIRS * MATCH_MEAN) / total
        squares = counts @ (LEVELS - self._mean) ** 2 + ASSUMED_PAIRS * MATCH_SPREAD**2
        self._spread = np.sqrt(squares / total + (LEVELS[1] - LEVELS[0]) ** 2)

    def ratios(self) -> Numbers:
        """How many times commoner each level is among matches. More alike is never less likely."""
        matches = np.exp(-0.5 * ((LEVELS - self._mean) / self._spread) ** 2)
        ratios = matches / matches.sum() / self._strangers
        return isotonic_regression(ratios, weights=self._strangers).x
