"""Which of a track's boxes become crops."""

import numpy as np

from vehreid.data.crops.settings import Size
from vehreid.data.crops.tracks import Flags, Floats, Integers, Tracks

_EDGE = 0.003  # of the picture: a box that comes this near its edge is probably cut by it
_LEAST_INSIDE = 0.4  # a box with less of it in the picture is a sliver
_NARROWEST = 0.2  # and so is one with such a ratio of its sides
_LEAST_VISIBLE = 0.3
_CLEAR = 0.9  # of a box is visible, for it to count as uncovered
_BEHIND = 0.3  # how much a box counts that lies behind, and so only shows in the background
_GOOD_ENOUGH = 0.5  # of the quality of the track's best box


def in_picture(corners: Floats, size: Size) -> Integers:
    return corners.round().clip(0, size * 2).astype(np.int64)


def choose(tracks: Tracks, size: Size, per_track: int, min_size: int) -> Integers:
    """The rows of up to `per_track` boxes of each track, spread over its good ones."""
    corners = in_picture(tracks.corners, size)
    sides = (corners[:, 2:] - corners[:, :2]).clip(0)
    area = sides.prod(axis=1)
    visible = np.minimum(tracks.visibility, 1 - _covered(tracks.frame, corners, area))
    usable = (
        (sides.min(axis=1) >= np.maximum(min_size, _NARROWEST * sides.max(axis=1)))
        & (area >= _LEAST_INSIDE * (tracks.corners[:, 2:] - tracks.corners[:, :2]).prod(axis=1))
        & (visible >= _LEAST_VISIBLE)
    )
    clean = ~_at_edge(corners, size) & (visible >= _CLEAR)
    quality = np.sqrt(area) * visible**2 * (1 + tracks.confidence)
    chosen = []
    for rows in tracks.rows_by_track():
        if len(rows := rows[usable[rows]]):
            # A speck in the distance is no better for being whole.
            large = quality[rows] >= _GOOD_ENOUGH**2 * quality[rows].max()
            rows = rows[clean[rows]] if (clean[rows] & large).any() else rows
            chosen += _spread(
                rows[quality[rows] >= _GOOD_ENOUGH * quality[rows].max()], quality, per_track
            )
    return np.sort(np.array(chosen, np.int64))


def _spread(rows: Integers, quality: Floats, count: int) -> list[int]:
    """The best of each stretch. Its middle is favoured, to keep the crops apart."""
    best = []
    for stretch in np.array_split(rows, min(count, len(rows))):
        middling = 1 - 0.2 * np.linspace(-1, 1, len(stretch)) ** 2
        best.append(stretch[(quality[stretch] * middling).argmax()])
    return best


def _at_edge(corners: Integers, size: Size) -> Flags:
    gaps = np.hstack([corners[:, :2], np.subtract(size, corners[:, 2:])])
    return (gaps <= np.maximum(_EDGE * np.array(size * 2), 1)).any(axis=1)


def _covered(frame: Integers, corners: Integers, area: Integers) -> Floats:
    """The share of each box that others cover. The lower of two boxes is nearer the camera."""
    covered = np.zeros(len(frame))
    first, apart = np.arange(len(frame)), 0
    while len(first):  # rows are in the order of frames, so this meets each pair in a frame once
        apart += 1
        first = first[first + apart < len(frame)]
        first = first[frame[first] == frame[first + apart]]
        ours, theirs = corners[first], corners[first + apart]
        sides = np.minimum(ours[:, 2:], theirs[:, 2:]) - np.maximum(ours[:, :2], theirs[:, :2])
        shared = sides.clip(0).prod(axis=1)
        covered[first] += shared * np.where(theirs[:, 3] > ours[:, 3], 1, _BEHIND)
        covered[first + apart] += shared * np.where(ours[:, 3] > theirs[:, 3], 1, _BEHIND)
    return np.minimum(covered / np.maximum(area, 1), 1)
