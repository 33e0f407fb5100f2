"""Building a vehicle's mesh from its description."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from vehreid.data.synthetic import patterns
from vehreid.data.synthetic.mesh import (
    BACKGROUND,
    FRONT,
    REAR,
    SIDE,
    TOP,
    Floats,
    Mesh,
    MeshBuilder,
    Panel,
    Ring,
    Walls,
)
from vehreid.data.synthetic.patterns import box
from vehreid.data.synthetic.vehicles import BLACK, Mark, Shape, Vehicle

# Levels, from the road up.
UNDER_BODY, BODY, ON_BODY = range(3)

HEADLAMP, TAIL_LAMP, INDICATOR = (255, 252, 225), (235, 28, 24), (250, 170, 50)
TYRE, TYRE_WIDTH = (30, 30, 32), 0.26
WHEEL_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
WHEEL = np.column_stack([np.cos(WHEEL_ANGLES), np.zeros(12), np.sin(WHEEL_ANGLES)])
FACING_LEFT = WHEEL[[9, 6, 3, 0]]


def build_mesh(vehicle: Vehicle) -> Mesh:
    mesh = MeshBuilder()
    _add_treads(mesh, vehicle.shape)
    waist = _add_body(mesh, vehicle)
    _add_wheels(mesh, vehicle)
    if vehicle.type == "pickup":
        _add_bed(mesh, vehicle, waist)
    roof, roof_panel = _add_cabin(mesh, vehicle, waist)
    _add_load(mesh, vehicle, roof, roof_panel)
    if vehicle.type == "truck":
        _add_cargo_box(mesh, vehicle, waist)
    return mesh.finish()


def _add_marks(
    mesh: MeshBuilder, panel: Panel, choices: Mapping[str, list[Floats]], mark: Mark | None
) -> None:
    if mark:
        for outline in choices[mark.pattern]:
            mesh.mark(panel, outline, mark.color)


def _add_details(mesh: MeshBuilder, vehicle: Vehicle, **panels: Panel) -> None:
    for name, panel in panels.items():
        _add_marks(mesh, panel, patterns.DETAILS[name], vehicle.details.get(name))


def _left_hubs(shape: Shape) -> Floats:
    return np.array([(x * shape.length, shape.width / 2, shape.wheel_radius) for x in (0.32, -0.3)])


def _add_treads(mesh: MeshBuilder, shape: Shape) -> None:
    """The parts of the tyres that show below the body."""
    mesh.start_part(UNDER_BODY, -shape.length / 2, shape.length / 2)
    for hub in _left_hubs(shape):
        outer = hub + shape.wheel_radius * WHEEL[[6, 8, 10, 0]]
        inner = outer - (0, TYRE_WIDTH, 0)
        mesh.polygon(inner, FACING_LEFT[::-1], TYRE, SIDE)
        mesh.panel(Panel(np.array([outer[1], inner[1], inner[0], outer[0]]), REAR), TYRE)
        mesh.panel(Panel(np.array([inner[2], outer[2], outer[3], inner[3]]), FRONT), TYRE)


def _add_wheels(mesh: MeshBuilder, vehicle: Vehicle) -> None:
    radius = vehicle.shape.wheel_radius
    for hub in _left_hubs(vehicle.shape):
        mesh.polygon(hub + radius * WHEEL, FACING_LEFT, TYRE, SIDE)
        mesh.polygon(hub + 0.58 * radius * WHEEL, FACING_LEFT, vehicle.hubs, BACKGROUND)


def _add_body(mesh: MeshBuilder, vehicle: Vehicle) -> Ring:
    """Everything below the windows. Returns the ring on which the cabin stands."""
    shape = vehicle.shape
    end, side = shape.length / 2, shape.width / 2
    sill = Ring(0.65 * shape.wheel_radius, 0.05 - end, end - 0.05, side, corner=0.24)
    bumper = sill._replace(z=1.35 * shape.wheel_radius, rear=-end, front=end)
    shoulder = bumper._replace(z=shape.waist - shape.nose_drop, rear=0.02 - end, front=end - 0.04)
    waist = Ring(shape.waist, 0.07 - end, end - shape.bonnet, side - 0.05, corner=0.2)

    mesh.start_part(BODY, -end, end)
    bumpers = mesh.walls(sill, bumper, vehicle.trim)
    mesh.mark(bumpers.front, box(0.34, 0.66, 0.25, 0.9), vehicle.plate)
    mesh.mark(bumpers.rear, box(0.34, 0.66, 0.25, 0.9), vehicle.plate)

    walls = mesh.walls(bumper, shoulder, vehicle.paint)
    shoulders = Walls.between(shoulder, waist)
    has_bonnet = shape.bonnet > 0.3
    for panel in shoulders[:2]:
        mesh.panel(panel._replace(face=TOP if has_bonnet else FRONT), vehicle.paint)
    for panel in shoulders[2:]:
        mesh.panel(panel, vehicle.paint)
    mesh.lid(waist, vehicle.paint)

    if vehicle.stripe:
        for panel in walls:
            mesh.mark(panel, box(0, 1, 0.62, 1), vehicle.stripe)
        # It climbs onto the shoulders, where the lamps and the grille leave it clear.
        nose = min(1, 0.16 / shape.bonnet)
        for panel, reach in zip(shoulders, (nose, nose, 0.4, 0.7, 0.7), strict=True):
            mesh.mark(panel, box(0, 1, 0, reach), vehicle.stripe)

    for panel in walls:
        _add_details(mesh, vehicle, all_round=panel)
    bonnet = shoulders.front if has_bonnet else walls.front
    _add_marks(mesh, bonnet, patterns.BONNET_MARKS, vehicle.bonnet_mark)
    _add_marks(mesh, walls.front, patterns.GRILLES, vehicle.grille)
    _add_marks(mesh, walls.front, patterns.HEADLAMPS, Mark(vehicle.headlamps, HEADLAMP))
    mesh.mark(walls.front_corner, box(0, 0.7, 0.55, 0.9), INDICATOR)
    _add_marks(mesh, walls.side, patterns.DOOR_MARKS, vehicle.door_mark)
    _add_marks(mesh, walls.rear, patterns.TAILGATE_MARKS, vehicle.tailgate_mark)
    _add_marks(mesh, walls.rear, patterns.TAIL_LAMPS, Mark(vehicle.tail_lamps, TAIL_LAMP))
    mesh.mark(walls.rear_corner, box(0.3, 1, 0.55, 0.95), TAIL_LAMP)
    _add_details(mesh, vehicle, bonnet=bonnet, door=walls.side, tailgate=walls.rear)
    return waist


def _cabin_rear(shape: Shape) -> float:
    """However long the deck, it leaves room for the driver."""
    return min(shape.deck, shape.length - shape.bonnet - 1.5) - shape.length / 2


def _add_cabin(mesh: MeshBuilder, vehicle: Vehicle, waist: Ring) -> tuple[Ring, Panel]:
    shape = vehicle.shape
    base = waist._replace(rear=_cabin_rear(shape), corner=0.12)
    roof = Ring(
        base.z + shape.cabin_height,
        base.rear + shape.rear_rake,
        base.front - shape.front_rake,
        base.half_width - 0.13,
        base.corner,
    )
    mesh.start_part(ON_BODY, base.rear, base.front)
    walls = mesh.walls(base, roof, vehicle.pillars or vehicle.paint)
    mesh.mark(walls.front, box(0.01, 0.99, 0.06, 0.9), vehicle.tint)
    _add_details(mesh, vehicle, windscreen=walls.front)
    if vehicle.type != "truck":
        low = 0.4 if vehicle.type in ("van", "bus") else 0.14
        mesh.mark(walls.rear, box(0.06, 0.94, low, 0.88), vehicle.tint)
        _add_details(mesh, vehicle, rear_window=walls.rear)
    for start, stop in _side_windows(vehicle):
        mesh.mark(walls.side, box(start, stop, 0.1, 0.84), vehicle.tint)
    return roof, mesh.lid(roof, vehicle.roof)


def _side_windows(vehicle: Vehicle) -> list[tuple[float, float]]:
    """Where each window starts and stops along the cabin."""
    count, glazed, pillar = vehicle.side_windows, 0.97, 0.05
    if vehicle.type == "bus":
        count, pillar = count + 4, 0.025
    elif vehicle.type == "van":
        glazed = 0.32 * count
    elif vehicle.type == "truck":
        count = 1
    edges = np.linspace(0.02, glazed + 0.02, count + 1).tolist()
    return [(start, stop - pillar) for start, stop in pairwise(edges)]


def _add_bed(mesh: MeshBuilder, vehicle: Vehicle, waist: Ring) -> None:
    front = _cabin_rear(vehicle.shape) - 0.1
    floor = Ring(waist.z, waist.rear + 0.1, front, waist.half_width - 0.12)
    mesh.lid(floor, BLACK if vehicle.cargo == vehicle.paint else vehicle.cargo)


def _add_cargo_box(mesh: MeshBuilder, vehicle: Vehicle, waist: Ring) -> None:
    shape = vehicle.shape
    floor = Ring(waist.z, waist.rear, _cabin_rear(shape) - 0.12, waist.half_width)
    top = floor._replace(z=waist.z + 1.6 * shape.cabin_height)
    mesh.start_part(ON_BODY, floor.rear, floor.front)
    walls = mesh.walls(floor, top, vehicle.cargo)
    mesh.lid(top, vehicle.cargo)
    lettering = box(0, 1, 0.25, 0.75)
    side, rear = (Panel(wall.at(lettering), wall.face) for wall in (walls.side, walls.rear))
    _add_marks(mesh, side, patterns.DOOR_MARKS, vehicle.door_mark)
    _add_marks(mesh, rear, patterns.TAILGATE_MARKS, vehicle.tailgate_mark)
    mesh.mark(walls.rear, box(0.49, 0.51, 0, 1), BLACK)


def _add_load(mesh: MeshBuilder, vehicle: Vehicle, roof: Ring, roof_panel: Panel) -> None:
    """The load is painted last in the cabin's own part, since nothing there can hide it."""
    load, color = vehicle.load
    if load == "sunroof":
        mesh.mark(roof_panel, box(0.15, 0.85, 0.12, 0.55), vehicle.tint)
    elif load == "rails":
        mesh.mark(roof_panel, box(0, 0.16, 0.05, 0.95), color)
    elif load in ("box", "sign"):
        share, half_width, height = (0.36, 0.42, 0.28) if load == "box" else (0.12, 0.36, 0.2)
        middle, reach = (roof.rear + roof.front) / 2, share * (roof.front - roof.rear)
        base = Ring(roof.z, middle - reach, middle + reach, half_width)
        top = Ring(roof.z + height, base.rear + 0.03, base.front - 0.2 * reach, half_width - 0.05)
        mesh.walls(base, top, color)
        mesh.lid(top, color)
