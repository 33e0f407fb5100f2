"""Convex solids with flat marks on them, symmetric from left to right.

Coordinates are metres: x points forward, y left and z up, from the ground under the vehicle.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Color = tuple[int, int, int]

# The values of a face mask.
BACKGROUND, FRONT, SIDE, REAR, TOP = range(5)

MIRROR = np.array([1.0, -1.0, 1.0])


class Ring(NamedTuple):
    """A level outline: a rectangle with its corners cut off."""

    z: float
    rear: float
    front: float
    half_width: float
    corner: float = 0.0

    def left_half(self) -> Floats:
        """Six points, from the right end of the front edge round to that of the rear edge."""
        z, rear, front, side, corner = self
        end, cut = side - corner, 0.6 * corner
        x = (front, front, front - cut, rear + cut, rear, rear)
        y = (-end, end, side, side, end, -end)
        return np.array([x, y, [z] * 6]).T


class Panel(NamedTuple):
    """A flat quadrilateral, addressed by `u` across it and `v` up it, both from 0 to 1."""

    corners: Floats  # (4, 3), at (u, v) = (0, 0), (1, 0), (1, 1), (0, 1)
    face: int

    def at(self, outline: ArrayLike) -> Floats:
        u, v = np.asarray(outline, dtype=float).T
        return np.array([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v]).T @ self.corners


class Walls(NamedTuple):
    """The panels between two rings. On the side, `u` runs from front to rear."""

    front: Panel
    front_corner: Panel
    side: Panel
    rear_corner: Panel
    rear: Panel

    @classmethod
    def between(cls, lower: Ring, upper: Ring) -> "Walls":
        below, above = lower.left_half(), upper.left_half()
        corners = np.stack([below[:-1], below[1:], above[1:], above[:-1]], axis=1)
        return cls(*map(Panel, corners, (FRONT, FRONT, SIDE, REAR, REAR)))


class Polygon(NamedTuple):
    points: Floats  # (point, 3)
    plane: Floats  # (4, 3): a panel parallel to it, anticlockwise from outside
    color: Color
    face: int  # BACKGROUND for a mark, which leaves the mask to the panel beneath it
    part: int


@dataclass(frozen=True)
class Mesh:
    """Polygons by column. Those of one part are in the order in which to paint them."""

    points: Floats  # (point, 3)
    bounds: NDArray[np.int64]  # (polygon + 1): where each polygon's points start
    normals: Floats  # (polygon, 3)
    colors: Floats  # (polygon, 3)
    faces: NDArray[np.int64]
    levels: NDArray[np.int64]  # each level stands wholly on the one before
    spans: Floats  # (polygon, 2): the rear and front of its part

    def painting_order(self, eye: Floats) -> NDArray[np.int64]:
        """The polygons that face an eye above the vehicle, each after those that it can hide.

        Parts are convex and planes separate them, so this order needs no depth buffer.
        """
        towards_eye = eye - self.points[self.bounds[:-1]]
        facing = np.flatnonzero((towards_eye * self.normals).sum(axis=1) > 0)
        rear, front = self.spans[facing].T
        gap = np.maximum(rear - eye[0], eye[0] - front)
        return facing[np.lexsort((-gap, self.levels[facing]))]


class MeshBuilder:
    """Collects the left half of a vehicle, and mirrors whatever is off its centre line."""

    def __init__(self) -> None:
        self._polygons: list[Polygon] = []
        self._parts: list[tuple[int, float, float]] = []

    def start_part(self, level: int, rear: float, front: float) -> None:
        """Begin a convex solid. Those on one level must not overlap from rear to front."""
        self._parts.append((level, rear, front))

    def polygon(self, points: Floats, plane: Floats, color: Color, face: int) -> None:
        part = len(self._parts) - 1
        self._polygons.append(Polygon(points, plane, color, face, part))
        if abs(points[:, 1].sum()) > 1e-6:
            self._polygons.append(Polygon(points * MIRROR, plane[::-1] * MIRROR, color, face, part))

    def panel(self, panel: Panel, color: Color) -> None:
        self.polygon(panel.corners, panel.corners, color, panel.face)

    def mark(self, panel: Panel, outline: ArrayLike, color: Color) -> None:
        self.polygon(panel.at(outline), panel.corners, color, BACKGROUND)

    def walls(self, lower: Ring, upper: Ring, color: Color) -> Walls:
        walls = Walls.between(lower, upper)
        for panel in walls if lower.corner else (walls.front, walls.side, walls.rear):
            self.panel(panel, color)
        return walls

    def lid(self, ring: Ring, color: Color) -> Panel:
        """Close a solid. On the panel returned, `u` runs from right to left and `v` rearwards."""
        half = ring.left_half()
        top = Panel(half[[0, 1, 4, 5]], TOP)
        self.polygon(np.vstack([half[1:5], half[4:0:-1] * MIRROR]), top.corners, color, TOP)
        return top

    def finish(self) -> Mesh:
        outlines, planes, colors, faces, part_numbers = zip(*self._polygons, strict=True)
        corners = np.array(planes)
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        parts = np.array(self._parts)[list(part_numbers)]
        return Mesh(
            points=np.concatenate(outlines),
            bounds=np.cumsum([0, *map(len, outlines)]),
            normals=normals / np.linalg.norm(normals, axis=1, keepdims=True),
            colors=np.array(colors, dtype=float),
            faces=np.array(faces),
            levels=parts[:, 0].astype(np.int64),
            spans=parts[:, 1:],
        )
