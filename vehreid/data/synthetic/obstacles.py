"""Things that come between a camera and a vehicle, and hide part of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vehreid.data.synthetic.mesh import Color, Floats, Mesh
from vehreid.data.synthetic.patterns import box, oval
from vehreid.data.synthetic.render import Obstacle, Scene
from vehreid.data.synthetic.vehicles import pick

CLEARANCE = 0.7  # metres between two vehicles
POSTS = ((70, 72, 76), (150, 152, 150), (96, 80, 62))
LEAVES = ((44, 78, 38), (62, 98, 48), (84, 116, 56))


@dataclass(frozen=True)
class Neighbour:
    """Another vehicle, which drives the same way nearer to the camera."""

    mesh: Mesh
    aside: float  # as the camera sees them: 0 is in line, and -1 or 1 just clear

    def __call__(self, scene: Scene) -> None:
        reach = sum(mesh.points[:, :2].max(axis=0) for mesh in (scene.mesh, self.mesh))
        towards = scene.eye[:2] / np.linalg.norm(scene.eye[:2])
        across = np.array([-towards[1], towards[0]])
        beside = self.aside * (np.abs(across) @ reach) * across
        # Move it towards the camera until the two are clear, either lengthwise or sideways.
        steps = (np.sign(towards) * (reach + CLEARANCE) - beside) / towards
        scene.add(self.mesh, np.append(beside + steps.min() * towards, 0))


@dataclass(frozen=True)
class Foreground:
    """Flat shapes near the lens, in the unit square of the crop."""

    shapes: list[tuple[Floats, Color]]

    def __call__(self, scene: Scene) -> None:
        for outline, color in self.shapes:
            scene.cover(outline, color)


def draw_obstacle(neighbours: Sequence[Mesh], rng: np.random.Generator) -> Obstacle:
    """Another vehicle half of the time, and otherwise a post or a branch."""
    kind, side = rng.integers(4), pick(rng, (-1, 1))
    if kind == 0:
        left, width = rng.uniform(0.15, 0.7), rng.uniform(0.08, 0.16)
        return Foreground([(box(left, left + width, 0, 1), pick(rng, POSTS))])
    if kind == 1:
        centre = 0.5 + 0.32 * side, rng.uniform(0.2, 0.8)
        leaves = [oval(-0.09, 0.09, -0.1, 0.1) + at for at in rng.normal(centre, 0.12, (12, 2))]
        return Foreground([(leaf, pick(rng, LEAVES)) for leaf in leaves])
    return Neighbour(pick(rng, neighbours), side * rng.uniform(0.3, 0.6))
