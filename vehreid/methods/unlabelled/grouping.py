"""From the embeddings of images to the vehicles that they seem to show."""

from itertools import combinations, product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vehreid import CameraStatistics, Sightings, unit
from vehreid.methods.unlabelled.matching import FEWEST_TRACKS, Tracks, match

# Two groups of tracks become one only if this share of the pairs across them are linked, or else
# one wrong link would make many wrong pairs.
SUPPORT = 1 / 3

Numbers = NDArray[np.int64]
Link = tuple[float, int, int]  # a score, and two tracks


def group_tracks(
    embeddings: Tensor,
    sightings: Sightings,
    decoy_share: float,
    time_weight: float,
    device: torch.device,
) -> Numbers:
    """A number for each track, shared by the tracks that are taken for one vehicle."""
    cameras = np.empty(sightings.track.max() + 1, dtype=np.int64)  # of each track
    cameras[sightings.track] = sightings.camera
    times = np.full(len(cameras), np.nan)  # when each was first seen
    np.fmin.at(times, sightings.track, sightings.time)
    vectors = _track_vectors(embeddings, sightings, len(cameras))

    by_camera = [np.flatnonzero(cameras == camera) for camera in np.unique(cameras)]
    seen = [
        (numbers, Tracks(vectors[numbers].to(device), torch.tensor(times[numbers], device=device)))
        for numbers in by_camera
        if len(numbers) >= FEWEST_TRACKS
    ]
    links: list[Link] = []
    for (numbers, one), (others, other) in combinations(seen, 2):
        first, second, score = (
            c.cpu().numpy() for c in match(one, other, decoy_share, time_weight)
        )
        links += zip(score.tolist(), numbers[first].tolist(), others[second].tolist(), strict=True)
    return join(links, cameras)


def join(links: list[Link], cameras: Numbers) -> Numbers:
    """Follow the links, best first, but never put a vehicle in one camera twice."""
    linked = {frozenset(link[1:]) for link in links}
    # Each track's vehicle, as that vehicle's track in each camera.
    vehicles = [{camera: track} for track, camera in enumerate(cameras.tolist())]
    for _, first, second in sorted(links, reverse=True):
        one, other = vehicles[first], vehicles[second]
        if not one.keys().isdisjoint(other):
            continue
        across = [frozenset(pair) in linked for pair in product(one.values(), other.values())]
        if sum(across) >= SUPPORT * len(across):
            one |= other
            for track in other.values():
                vehicles[track] = one
    return np.array([min(vehicle.values()) for vehicle in vehicles])


def _track_vectors(embeddings: Tensor, sightings: Sightings, tracks: int) -> Tensor:
    """The mean of each track's images, without what all of a camera's images share."""
    values = embeddings.numpy()
    images = CameraStatistics.of(values, sightings.camera).apply(values, sightings.camera)
    sums = torch.zeros(tracks, images.shape[1])
    return unit(sums.index_add_(0, torch.from_numpy(sightings.track), torch.from_numpy(images)))
