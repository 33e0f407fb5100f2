"""What the vehicles add up to: how many went from each camera to each other, and how fast."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from vehreid.gallery.linking.tracks import Numbers
from vehreid.gallery.linking.vehicles import Vehicles
from vehreid.scoring.distances import Indices
from vehreid.scoring.labels import members
from vehreid.viewpoints import UNKNOWN

Passage = tuple[int, float]  # its camera and its time


@dataclass(frozen=True)
class Route:
    """Without times, the direction is unknown and there are no travel times."""

    from_camera: str
    to_camera: str
    vehicles: int
    median_time: float | None
    fast_time: float | None  # a tenth of the trips took less
    slow_time: float | None  # a tenth took more


@dataclass(frozen=True)
class CameraCount:
    camera: str
    vehicles: int
    seen_only_here: int


def routes_of(found: Vehicles, camera: Indices, time: Numbers, names: Sequence[str]) -> list[Route]:
    """The busiest first. A trip may pass other cameras on its way."""
    trips = defaultdict(list)
    for vehicle, passages in enumerate(_passages_by_vehicle(found, camera, time)):
        for origin, goal, taken in _trips(passages):
            trips[origin, goal, math.isnan(taken)].append((vehicle, taken))
    routes = []
    for (origin, goal, untimed), own in sorted(trips.items()):
        vehicles, times = zip(*own, strict=True)
        usual = [None] * 3 if untimed else np.quantile(times, [0.5, 0.1, 0.9]).round(3).tolist()
        routes.append(Route(names[origin], names[goal], len(set(vehicles)), *usual))
    return sorted(routes, key=lambda route: -route.vehicles)


def camera_counts(found: Vehicles, camera: Indices, names: Sequence[str]) -> list[CameraCount]:
    vehicles, cameras = np.unique([found.vehicle, camera - UNKNOWN], axis=1)
    only_here = np.bincount(vehicles)[vehicles] == 1
    counts = (np.bincount(c, minlength=len(names) + 1)[1:] for c in (cameras, cameras[only_here]))
    return list(map(CameraCount, names, *(count.tolist() for count in counts)))


def _passages_by_vehicle(
    found: Vehicles, camera: Indices, time: Numbers
) -> Iterator[list[Passage]]:
    rows = np.unique(found.passage, return_index=True)[1]
    start, end = np.full((2, len(rows)), np.nan)
    np.fmin.at(start, found.passage, time)
    np.fmax.at(end, found.passage, time)
    passages = list(zip(camera[rows].tolist(), ((start + end) / 2).tolist(), strict=True))
    for own in members(found.vehicle[rows]):
        yield [passages[passage] for passage in own if passages[passage][0] != UNKNOWN]


def _trips(passages: list[Passage]) -> Iterator[tuple[int, int, float]]:
    """Each trip runs from the last time at one camera to the next time at the other."""
    last_seen: dict[int, float] = {}
    for now, goal in sorted((time, camera) for camera, time in passages if not math.isnan(time)):
        for origin, then in last_seen.items():
            if then > last_seen.get(goal, -math.inf):
                yield origin, goal, now - then
        last_seen[goal] = now
    for origin, goal in combinations(sorted({camera for camera, _ in passages}), 2):
        if origin not in last_seen or goal not in last_seen:
            yield origin, goal, math.nan
