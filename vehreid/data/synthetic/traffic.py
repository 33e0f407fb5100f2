"""A grid of roads with a camera at each junction, and the routes that vehicles drive on it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import shortest_path

from vehreid.data.synthetic.mesh import Floats

GRID = 4
JUNCTIONS = GRID * GRID
BLOCK_METRES = (150, 600)
DETOUR = (1.0, 1.3)  # a road's length over the straight line's
SPEED = (8, 15)  # metres a second
DEPARTURE_SECONDS = 3600
LANE_OFFSET = (1.5, 2.5)  # metres right of the centre line
FRAME_METRES = 2.5  # travelled between the images of one track


class Sighting(NamedTuple):
    """A vehicle at a junction, at the moment that one image is taken."""

    junction: int
    track: int  # counts the junctions along its route
    time: float
    position: Floats  # (2): metres east and north of the junction
    heading: float  # radians anticlockwise from east


@dataclass(frozen=True)
class Town:
    places: Floats  # (junction, 2)
    road_lengths: Floats  # (junction, junction); 0 where there is no road

    def road_distances(self) -> Floats:
        return shortest_path(self.road_lengths, directed=False)


def draw_town(rng: np.random.Generator) -> Town:
    cells = np.argwhere(np.ones((GRID, GRID)))
    eastings, northings = rng.uniform(*BLOCK_METRES, (2, GRID)).cumsum(axis=1)
    places = np.column_stack([eastings[cells[:, 0]], northings[cells[:, 1]]])
    adjacent = np.abs(cells[:, None] - cells).sum(axis=2) == 1
    straight = np.linalg.norm(places[:, None] - places, axis=2)
    one_way = np.triu(adjacent * straight * rng.uniform(*DETOUR, straight.shape)).round()
    return Town(places, one_way + one_way.T)


def drive(town: Town, images: int, rng: np.random.Generator) -> list[Sighting]:
    """`images` sightings of one vehicle, at two junctions or more."""
    track_lengths = _track_lengths(images, rng)
    route = _draw_route(town, len(track_lengths) + 2, rng)
    speed, time = rng.uniform(*SPEED), rng.uniform(0, DEPARTURE_SECONDS)
    sightings = []
    for track, length in enumerate(track_lengths):
        previous, junction, following = route[track : track + 3]
        time += town.road_lengths[previous, junction] / (speed * rng.uniform(0.85, 1.15))
        # Caught on its way in or out, so that cameras at the edge of town see both ends too.
        origin, target = (previous, junction) if rng.random() < 0.5 else (junction, following)
        east, north = town.places[target] - town.places[origin]
        heading = np.arctan2(north, east) + rng.normal(0, 0.12)
        ahead = np.array([np.cos(heading), np.sin(heading)])
        lane = rng.uniform(*LANE_OFFSET) * np.array([ahead[1], -ahead[0]])
        start = rng.uniform(-1, 1) - FRAME_METRES * (length - 1) / 2
        for travelled in start + FRAME_METRES * np.arange(length):
            position = lane + travelled * ahead
            sightings.append(Sighting(junction, track, time + travelled / speed, position, heading))
    return sightings


def _track_lengths(images: int, rng: np.random.Generator) -> list[int]:
    lengths = [min(int(rng.integers(1, 4)), images - 1)]  # leaves an image for a second camera
    while remaining := images - sum(lengths):
        lengths.append(min(int(rng.integers(1, 4)), remaining))
    return lengths


def _draw_route(town: Town, length: int, rng: np.random.Generator) -> list[int]:
    """A walk that never turns back, and passes a junction twice only when it must."""
    route = [int(rng.integers(JUNCTIONS))]
    while len(route) < length:
        neighbours = np.flatnonzero(town.road_lengths[route[-1]]).tolist()
        onward = [junction for junction in neighbours if junction not in route[-2:]]
        choices = [junction for junction in onward if junction not in route] or onward
        route.append(choices[rng.integers(len(choices))])
    return route
