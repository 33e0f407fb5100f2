"""From links between two tracks to groups that contradict nothing that is known."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterator

import numpy as np

from vehreid.gallery.linking.tracks import Pairs, Tracks
from vehreid.scoring.distances import Indices

Stay = tuple[int, float, float]  # a camera, and from when to when


def group(tracks: Tracks, links: Pairs, untimed_clash: bool) -> tuple[Indices, Indices]:
    """Each track's group, numbered from 0, and which of the links made the groups.

    Links are taken in their order. One is passed over if it would put a vehicle in one camera twice
    at one time. With `untimed_clash`, a track without a time counts as being there at all times.
    """
    stays = list(_stays(tracks, untimed_clash))
    owner = list(range(len(tracks)))
    members = [[track] for track in owner]
    taken = []
    for link, ends in enumerate(zip(links.first.tolist(), links.second.tolist(), strict=True)):
        small, large = sorted((owner[track] for track in ends), key=lambda g: len(members[g]))
        if small == large or any(_clashes(stay, stays[large]) for stay in stays[small]):
            continue
        taken.append(link)
        for stay in stays[small]:
            insort(stays[large], stay)
        for track in members[small]:
            owner[track] = large
        members[large] += members[small]
    return np.unique(owner, return_inverse=True)[1], np.array(taken, int)


def _stays(tracks: Tracks, untimed_clash: bool) -> Iterator[list[Stay]]:
    columns = tracks.camera.tolist(), tracks.start.tolist(), tracks.end.tolist()
    for camera, start, end in zip(*columns, strict=True):
        if math.isnan(start):
            yield [(camera, -math.inf, math.inf)] if untimed_clash else []
        else:
            yield [(camera, start, end)]


def _clashes(stay: Stay, in_order: list[Stay]) -> bool:
    """A group's own stays do not overlap, so only the two beside this one can."""
    camera, start, end = stay
    place = bisect_left(in_order, stay)
    beside = in_order[max(place - 1, 0) : place + 1]
    return any(camera == other and start <= last and first <= end for other, first, last in beside)
