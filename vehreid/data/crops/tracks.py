"""A tracker's boxes, whatever file they came from."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from vehreid.data.readers.spellings import id_key
from vehreid.errors import InputError

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

UNTRACKED = -1  # such a box gives no crop, but may cover one
MAX_BOXES_PER_FRAME = 2000
LARGEST_SHARE = 2  # of the picture, which a box may overhang. Larger numbers are pixels
_MOST_REPEATED = 0.05  # the share of boxes whose track is also elsewhere in their frame


@dataclass(frozen=True)
class Tracks:
    """One row for each box."""

    frame: Integers
    track: Integers
    corners: Floats  # (n, 4): left, top, right, bottom
    confidence: Floats
    visibility: Floats
    kind: NDArray[np.str_]  # the detector's class

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Integers | Flags) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def untracking(self, rows: Flags) -> Self:
        return replace(self, track=np.where(rows, UNTRACKED, self.track))

    def rows_by_track(self) -> list[Integers]:
        tracked = np.flatnonzero(self.track != UNTRACKED)
        return groups(tracked, self.track[tracked])

    def digest(self) -> str:
        """Of the boxes alone, so that a file may be saved again in another form."""
        return xxh3_64(
            np.column_stack([self.frame, self.track, self.corners]).tobytes()
        ).hexdigest()


def groups(rows: Integers, keys: Integers) -> list[Integers]:
    """The rows of each key, in the order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(rows) else []


def tidied(tracks: Tracks, source: object) -> Tracks:
    """In the order of frames, with at most one box for each track in a frame."""
    tracks = tracks[np.lexsort((*tracks.corners.T, tracks.track, tracks.frame))]
    same = np.diff(np.column_stack([tracks.frame, tracks.track, tracks.corners]), axis=0) == 0
    tracks = tracks[np.append(True, ~same.all(axis=1))]  # a tracker that runs twice appends
    if (tracks.track == UNTRACKED).all():
        raise InputError(f"{source} holds detections with no track numbers. Run a tracker")
    frames, counts = np.unique(tracks.frame, return_counts=True)
    if counts.max() > MAX_BOXES_PER_FRAME:
        raise InputError(
            f"{source}: frame {frames[counts.argmax()]} has {counts.max():,} boxes, and the limit "
            f"is {MAX_BOXES_PER_FRAME:,}"
        )
    return tracks


def of_classes(tracks: Tracks, wanted: Collection[str], source: object) -> Tracks:
    """A track is of the class that most of its boxes have, since detectors waver."""
    keys, left_out, counts = set(map(id_key, wanted)), np.zeros(len(tracks), bool), Counter[str]()
    for rows in tracks.rows_by_track():
        [(kind, _)] = Counter(tracks.kind[rows].tolist()).most_common(1)
        counts[kind] += 1
        left_out[rows] = bool(keys) and id_key(kind) not in keys
    found = ", ".join(f"{n:,} of class {kind}" for kind, n in counts.most_common(10) if kind)
    if keys and keys.isdisjoint(map(id_key, counts)):
        raise InputError(
            f"{source} has no track of class {' or '.join(wanted)}. "
            f"It has {found or 'no classes: leave out --class'}"
        )
    if len(counts) > 1 and not keys:
        log.info("Taking the tracks of every class (%s). --class chooses among them.", found)
    return tracks.untracking(left_out)


def without_doubles(tracks: Tracks, source: object) -> Tracks:
    """Of two boxes that claim one track in one frame, neither can be trusted."""
    rows = np.flatnonzero(tracks.track != UNTRACKED)
    same = (np.diff(tracks.frame[rows]) == 0) & (np.diff(tracks.track[rows]) == 0)
    doubled = np.zeros(len(tracks), bool)
    doubled[rows[1:][same]] = doubled[rows[:-1][same]] = True
    if doubled.sum() > _MOST_REPEATED * len(rows):
        row = doubled.argmax()
        raise InputError(
            f"{source}: track {tracks.track[row]} has several boxes in frame {tracks.frame[row]}, "
            "as happens often here. It may mix several videos or runs, or have its columns in "
            "another order. If each class has its own track numbers, choose one with --class"
        )
    return tracks.untracking(doubled)
