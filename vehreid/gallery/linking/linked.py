"""Linking a gallery's images, and the answer in the user's own names."""

import math
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from vehreid.data.readers.spellings import id_key
from vehreid.errors import InputError
from vehreid.gallery.contents import Contents
from vehreid.gallery.entries import Time, as_given
from vehreid.gallery.linking.traffic import CameraCount, Route, camera_counts, routes_of
from vehreid.gallery.linking.truth import (
    PairScores,
    learned_without_labels,
    pair_scores,
    true_vehicles,
)
from vehreid.gallery.linking.vehicles import find_vehicles
from vehreid.gallery.store import GalleryStore
from vehreid.inference.trained_on import TrainedOn
from vehreid.scoring.labels import encode
from vehreid.viewpoints import UNKNOWN


class LinkedImage(NamedTuple):
    path: str
    camera: str | None
    track: str | None
    time: Time | None
    vehicle: int  # model-labelled, from 1 in the order of first appearance
    confidence: float  # of its passage's weakest link, or else that it was seen only here


class LinkedPair(NamedTuple):
    first: LinkedImage  # a typical image of each end, the earlier first
    second: LinkedImage
    confidence: float
    travel_time: float | None  # between those two images


@dataclass(frozen=True)
class Linked:
    images: list[LinkedImage]  # in the gallery's order
    links: list[LinkedPair]  # the least sure first
    routes: list[Route]  # the busiest first
    cameras: list[CameraCount]
    tracks: int
    vehicles: int
    scores: PairScores | None  # given true ids
    learned_without_labels: bool  # from images that the scores count

    def summary(self) -> dict[str, Any]:
        return {
            "images": len(self.images),
            "tracks": self.tracks,
            "vehicles": self.vehicles,
            "seen_only_in_one_camera": sum(camera.seen_only_here for camera in self.cameras),
            "links": len(self.links),
            "cameras": list(map(asdict, self.cameras)),
            "routes": list(map(asdict, self.routes)),
            "scores": self.scores and asdict(self.scores),
            "learned_without_labels": self.learned_without_labels,
        }


def link_gallery(
    store: GalleryStore, min_confidence: float, truth: dict[str, str], trained_on: TrainedOn
) -> Linked:
    entries, _, cameras, vectors, settings = store.read(partial(Contents.of, store.folder))
    camera, key_of_track, time_kind = encode(cameras), cache(id_key), settings.time_kind
    # Copies of an image that has no track are one track.
    track = encode([key_of_track(e.track) if e.track else (e.digest, e.time) for e in entries])
    time = np.array([entry.time for entry in entries], float)
    codes, first_rows = np.unique(camera, return_index=True)
    names = [str(entries[row].camera) for row in first_rows[codes >= 0]]
    if len(names) < 2:
        raise InputError(
            f"Linking needs images from two cameras or more, and {store.folder} has "
            f"{'those of one' if names else 'none with a camera'}. "
            "Index a table with the columns path and camera, and track and time if you have them."
        )
    true = true_vehicles(truth, [entry.path for entry in entries]) if truth else None
    scored = [] if true is None else [entries[row].path for row in np.flatnonzero(true != UNKNOWN)]
    learned = learned_without_labels(trained_on, scored)

    found = find_vehicles(vectors, camera, track, time, min_confidence)
    answers = zip(entries, found.vehicle.tolist(), found.confidence.tolist(), strict=True)
    images = [
        LinkedImage(e.path, e.camera, e.track, as_given(e.time, time_kind), vehicle + 1, confidence)
        for e, vehicle, confidence in answers
    ]
    links = [
        LinkedPair(images[first], images[second], confidence, _known(time[second] - time[first]))
        for first, second, confidence in found.links
    ]
    return Linked(
        images,
        links,
        routes_of(found, camera, time, names),
        camera_counts(found, camera, names),
        tracks=int(found.track.max()) + 1,
        vehicles=int(found.vehicle.max()) + 1,
        scores=None if true is None else pair_scores(found, camera, true),
        learned_without_labels=learned,
    )


def _known(seconds: float) -> float | None:
    return None if math.isnan(seconds) else round(float(seconds), 3)
