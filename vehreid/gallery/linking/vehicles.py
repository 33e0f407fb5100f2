"""From images to tracks, from tracks to passages, and from passages to vehicles.

A passage is one vehicle going by one camera once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vehreid.errors import InputError
from vehreid.gallery.linking.candidates import candidates, handicapped, nearest
from vehreid.gallery.linking.chances import chances_of
from vehreid.gallery.linking.grouping import group
from vehreid.gallery.linking.pieces import pieces
from vehreid.gallery.linking.preparing import prepare
from vehreid.gallery.linking.tracks import Numbers, Pairs, Tracks
from vehreid.scoring.distances import Floats, Indices, spans
from vehreid.scoring.passages import both
from vehreid.viewpoints import UNKNOWN

MIN_CONFIDENCE = 0.5  # above this, no two links can claim one track


class Link(NamedTuple):
    first: int  # a typical image of each end, the earlier first
    second: int
    confidence: float


@dataclass(frozen=True)
class Vehicles:
    """The arrays hold one value for each image. Groups are numbered from 0."""

    track: Indices
    passage: Indices
    vehicle: Indices  # in the order of their first appearance
    confidence: Numbers  # of the passage's weakest link, or else that it was seen only here
    links: list[Link]  # the least sure first


def find_vehicles(
    vectors: Floats,
    camera: Indices,
    track: Indices,
    time: Numbers,
    min_confidence: float = MIN_CONFIDENCE,
) -> Vehicles:
    """Cameras and each camera's tracks are numbered from 0, or UNKNOWN. Unknown times are NaN."""
    require_confidence(min_confidence)
    placed = camera != UNKNOWN  # a track's name and its time mean little without the camera
    time = np.where(placed, time, np.nan)
    own_track = track.max() + 1 + np.arange(len(track))
    track = both(camera - UNKNOWN, np.where(placed & (track != UNKNOWN), track, own_track))

    images = Tracks.of(prepare(vectors, camera), camera, time, time)
    tracks = images.merged(track)
    passage_of, joins, join_chances = _grouped(tracks, *pieces(tracks), min_confidence, False)
    passage, passages = passage_of[track], tracks.merged(passage_of)
    pairs, chances = _weighed(passages)
    vehicle_of, links, link_chances = _grouped(passages, pairs, chances, min_confidence, True)

    confidence = _confidences(len(passages), pairs, chances, links, link_chances)
    np.minimum.at(confidence, passage_of[joins.first], join_chances)
    shown = [
        *_links(images, _most_typical(images, tracks, track), joins, join_chances),
        *_links(images, _most_typical(images, passages, passage), links, link_chances),
    ]
    vehicle = _by_first_appearance(vehicle_of[passage], time)
    shown.sort(key=lambda link: link.confidence)
    return Vehicles(track, passage, vehicle, confidence[passage], shown)


def require_confidence(min_confidence: float) -> None:
    if not MIN_CONFIDENCE <= min_confidence < 1:
        raise InputError(
            f"The least confidence must be at least {MIN_CONFIDENCE} and below 1, "
            f"not {min_confidence}."
        )


def _weighed(passages: Tracks) -> tuple[Pairs, Numbers]:
    cosines, neighbours = nearest(passages)
    passages = handicapped(passages, cosines)
    pairs = candidates(passages, neighbours)
    pairs = pairs[~passages.in_one_camera(pairs) | passages.apart_in_time(pairs)]
    return pairs, chances_of(passages, pairs) if len(pairs) else np.empty(0)


def _grouped(
    tracks: Tracks, pairs: Pairs, chances: Numbers, least: float, untimed_clash: bool
) -> tuple[Indices, Pairs, Numbers]:
    """Each track's group, and the pairs that made the groups, with their chances."""
    surest_first = np.lexsort((-pairs.similarity, -chances))[: (chances > least).sum()]
    groups, taken = group(tracks, pairs[surest_first], untimed_clash)
    return groups, pairs[surest_first[taken]], chances[surest_first[taken]]


def _confidences(
    count: int, pairs: Pairs, chances: Numbers, links: Pairs, link_chances: Numbers
) -> Numbers:
    alone, weakest = np.ones(count), np.full(count, np.nan)
    for ends, linked in (pairs.first, links.first), (pairs.second, links.second):
        np.multiply.at(alone, ends, 1 - chances)
        np.fmin.at(weakest, linked, link_chances)
    return np.where(np.isnan(weakest), alone, weakest)


def _most_typical(images: Tracks, groups: Tracks, group_of: Indices) -> Indices:
    """For each group, the image that is nearest to its mean."""
    parts = spans(len(images), 4096)
    fit = [np.vecdot(images.vectors[part], groups.vectors[group_of[part]]) for part in parts]
    best_first = np.argsort(-np.concatenate(fit), kind="stable")
    return best_first[np.unique(group_of[best_first], return_index=True)[1]]


def _links(images: Tracks, typical: Indices, pairs: Pairs, chances: Numbers) -> list[Link]:
    ends = np.array([typical[pairs.first], typical[pairs.second]])
    ends = np.where(images.start[ends[0]] > images.start[ends[1]], ends[::-1], ends)
    return list(map(Link, *ends.tolist(), chances.tolist()))


def _by_first_appearance(groups: Indices, time: Numbers) -> Indices:
    first_places = np.unique(groups[np.argsort(time, kind="stable")], return_index=True)[1]
    return np.argsort(np.argsort(first_places))[groups]
