"""What sets the two built-in datasets apart: their vehicles, and how well the cameras see them."""

from typing import NamedTuple

import numpy as np

from vehreid.data.synthetic.bodywork import build_mesh
from vehreid.data.synthetic.cameras import Camera, at_night, draw_cameras, moved_back
from vehreid.data.synthetic.mesh import Floats
from vehreid.data.synthetic.model_lines import draw_from_line, draw_lines
from vehreid.data.synthetic.obstacles import draw_obstacle
from vehreid.data.synthetic.render import Obstacle
from vehreid.data.synthetic.traffic import DEPARTURE_SECONDS, JUNCTIONS, Sighting, draw_town
from vehreid.data.synthetic.vehicles import Vehicle, draw_vehicle

FAR_CAMERAS = np.linspace(1.3, 2.2, 6)  # how many times as far away each of them stands
# When darkness reaches each camera that it reaches at all. If it fell everywhere at once, a trip
# would be all light or all dark, and the light would tell which vehicle it is.
NIGHTFALLS = np.linspace(0, DEPARTURE_SECONDS, 5, endpoint=False)
OBSTACLE_CHANCE = 0.25  # on each pass


class Conditions(NamedTuple):
    """Those of one vehicle's pass in front of one camera."""

    camera: Camera
    obstacle: Obstacle | None = None


class World:
    """Vehicles in liveries of their own, seen close up by day."""

    extra_labels: tuple[str, ...] = ()

    def __init__(self, rng: np.random.Generator) -> None:
        self.town, self.cameras = draw_town(rng), draw_cameras(JUNCTIONS, rng)

    def vehicle(self, split: str, number: int, rng: np.random.Generator) -> Vehicle:
        return draw_vehicle(rng)

    def conditions(self, arrival: Sighting, rng: np.random.Generator) -> Conditions:
        return Conditions(self.cameras[arrival.junction])


class LookalikeWorld(World):
    """Vehicles from a few model lines, some of them seen from afar, by night or partly hidden."""

    extra_labels = ("model", "distance", "night", "hidden")

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.cameras = list(map(moved_back, self.cameras, _dealt(FAR_CAMERAS, 1, rng)))
        self.night_cameras = [at_night(camera, rng) for camera in self.cameras]
        self.nightfalls = _dealt(NIGHTFALLS, np.inf, rng)
        self.lines, self.test_only_lines = draw_lines(rng)
        cars = [line for line in self.lines if line.type in ("sedan", "hatchback")]
        self.neighbours = [build_mesh(draw_from_line(line, rng)) for line in cars]

    def vehicle(self, split: str, number: int, rng: np.random.Generator) -> Vehicle:
        # The lines take turns, so that each has as many vehicles to confuse as any other.
        lines = self.test_only_lines + self.lines if split == "test" else self.lines
        return draw_from_line(lines[number % len(lines)], rng)

    def conditions(self, arrival: Sighting, rng: np.random.Generator) -> Conditions:
        is_dark = arrival.time > self.nightfalls[arrival.junction]
        camera = (self.night_cameras if is_dark else self.cameras)[arrival.junction]
        is_hidden = rng.random() < OBSTACLE_CHANCE
        return Conditions(camera, draw_obstacle(self.neighbours, rng) if is_hidden else None)


def _dealt(values: Floats, otherwise: float, rng: np.random.Generator) -> list[float]:
    """A value for each camera: these for a few, chosen at random."""
    return rng.permutation([*values, *[otherwise] * (JUNCTIONS - len(values))]).tolist()


WORLDS = {"synthetic": World, "lookalike": LookalikeWorld}
