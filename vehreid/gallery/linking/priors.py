"""The odds that two tracks are one vehicle, before a look at their pictures.

They are learned from the chances of all the other pairs, so that no link vouches for itself.
"""

import numpy as np
from scipy import sparse

from vehreid.gallery.linking.tracks import Numbers, Pairs, Tracks
from vehreid.scoring.distances import Indices
from vehreid.viewpoints import UNKNOWN

STRAYS = 0.05  # the least share of links that keep to no known route or travel time
LEAST_ALONE = 0.05  # the share of a camera's tracks that may always go unlinked
# Among many routes and travel times, some gather a few look-alikes by luck.
LUCK, UNTIMED_LUCK = 1.0, 0.25  # standard deviations that are taken off a count of links

STEP = 0.1  # of the logarithm of a travel time
BLUR = np.array([1, 3, 6, 8, 9, 8, 6, 3, 1]) / 45  # over neighbouring steps
BORROWED = 0.01  # the weight, on each route, of the travel times of all routes
NEIGHBOURS = 16  # tracks before and after, which show how busy a camera is


class Untimed:
    """A track has one partner at most in each other camera. Some cameras share more than others."""

    def __init__(self, tracks: Tracks, pairs: Pairs) -> None:
        camera = tracks.camera - UNKNOWN
        sizes, a, b = np.bincount(camera), camera[pairs.first], camera[pairs.second]
        self.places = pairs.first * len(sizes) + b, pairs.second * len(sizes) + a
        routes = np.minimum(a, b) * len(sizes) + np.maximum(a, b)
        self._route = np.unique(routes, return_inverse=True)[1]
        self._sizes = np.array([sizes[a], sizes[b]])
        self._cameras, self._all_pairs = np.count_nonzero(sizes), _pairs_between(sizes)

    def guess(self) -> Numbers:
        return 1 / self._sizes.max(axis=0) / self._cameras

    def odds(self, chances: Numbers) -> Numbers:
        others = _among_others(self._route, chances)
        pairs, overall = self._sizes.prod(axis=0), chances.sum() / self._all_pairs
        fair_share = np.minimum(others, overall * pairs)
        others = np.maximum(others - UNTIMED_LUCK * np.sqrt(others), fair_share)
        share = others / pairs + STRAYS * overall
        return share / _share_alone(others, self._sizes).prod(axis=0)


class Timed:
    """A track has one successor and one predecessor at most. Each route has its travel times."""

    def __init__(self, tracks: Tracks, pairs: Pairs) -> None:
        time, unit = _distinct_times(tracks)
        forward = time[pairs.first] < time[pairs.second]
        earlier = np.where(forward, pairs.first, pairs.second)
        later = np.where(forward, pairs.second, pairs.first)
        self.places = -1 - earlier, -1 - later - len(tracks)  # below those of `Untimed`
        self._cameras = origin, goal = tracks.camera[earlier], tracks.camera[later]
        sizes = np.bincount(tracks.camera[tracks.timed])
        self._sizes, self._all_pairs = (sizes[origin], sizes[goal]), _pairs_between(sizes)
        self._route_share = sizes[origin] * sizes[goal] / sizes.sum() ** 2

        taken = time[later] - time[earlier] + unit
        self._step = (np.log(taken / unit) / STEP).astype(int)
        self._steps = self._step.max() + len(BLUR)
        cells = (origin * len(sizes) + goal) * self._steps + self._step
        cells, self._cell = np.unique(cells, return_inverse=True)
        self._blur = _blurring(cells)
        # The pairs of strangers that the traffic puts on each pair's route at its travel time.
        self._strangers = sizes[origin] * _busyness(tracks, time)[later] * taken * STEP
        self._expected = sizes.sum() / 2  # links, at a first guess
        self._between = origin != goal
        self._stray_part = 0.5 * self._between  # of each pair's odds

    def guess(self) -> Numbers:
        """A generous one, since a route that gets no links at first is hardly ever found later."""
        on_time = 4 * self._route_share / self._steps / self._strangers
        return self._expected * (on_time + self._stray_part / self._all_pairs)

    def odds(self, chances: Numbers) -> Numbers:
        here = (self._blur @ np.bincount(self._cell, chances))[self._cell]
        anywhere = np.convolve(np.bincount(self._step, chances), BLUR)[len(BLUR) // 2 :][self._step]
        own = BLUR.max() * chances
        links = np.maximum(here - own, 0)
        links = np.maximum(links - LUCK * np.sqrt(links * BLUR.max()), 0)
        links += BORROWED * self._route_share * np.maximum(anywhere - own, 0)
        # Where times say little, as in a short clip or with clocks far apart, most links stray.
        strays = self._between * (self._stray_part @ chances - self._stray_part * chances)
        stray = np.maximum(strays, STRAYS * chances.sum() + 1e-9) / self._all_pairs
        odds = links / self._strangers + stray
        self._stray_part = self._between * stray / odds
        for camera, size in zip(self._cameras, self._sizes, strict=True):
            odds /= _share_alone(_among_others(camera, chances), size)
        return odds


def _pairs_between(sizes: Indices) -> float:
    return max(sizes @ (sizes.sum() - sizes) / 2, 1)


def _among_others(groups: Indices, chances: Numbers) -> Numbers:
    """The links that are expected among the other pairs of each pair's group."""
    return np.bincount(groups, chances)[groups] - chances


def _share_alone(links: Numbers, tracks: Indices) -> Numbers:
    return np.maximum(1 - links / tracks, LEAST_ALONE)


def _distinct_times(tracks: Tracks) -> tuple[Numbers, float]:
    """Each track's middle, spread over one tick of the clock, and the least time that matters."""
    middle = (tracks.start + tracks.end) / 2 - np.nanmin(tracks.start)
    gaps = np.diff(np.unique(middle[tracks.timed]))
    tick, usual_gap = np.quantile(gaps, [0, 0.5]) if len(gaps) else (1, 1)
    spread = np.random.default_rng(0).uniform(0, tick, len(tracks))
    return middle + spread, max(usual_gap, np.nanmedian(tracks.end - tracks.start))


def _busyness(tracks: Tracks, time: Numbers) -> Numbers:
    """The tracks in a unit of time at each track's camera, around its own time."""
    rate, whole = np.zeros(len(tracks)), np.nanmax(time) - np.nanmin(time)
    for own in tracks.by_camera():
        own = own[np.argsort(time[own])][: tracks.timed[own].sum()]
        place = np.arange(len(own))
        low, high = np.maximum(place - NEIGHBOURS, 0), np.minimum(place + NEIGHBOURS, len(own) - 1)
        span = time[own[high]] - time[own[low]]
        rate[own] = np.maximum(high - low, 1) / np.where(span > 0, span, whole)
    return rate


def _blurring(cells: Indices) -> sparse.csr_array:
    """The matrix that spreads each cell's count over the neighbouring steps of its route."""
    rows, columns, weights = [], [], []
    for offset, weight in enumerate(BLUR, start=-(len(BLUR) // 2)):
        _, here, there = np.intersect1d(cells + offset, cells, True, return_indices=True)
        rows.append(here)
        columns.append(there)
        weights.append(np.full(len(here), weight))
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.concatenate(weights), places), shape=(len(cells), len(cells)))
