"""What makes each vehicle itself: its type, paint, shape and marks, drawn at random."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from vehreid.data.synthetic import patterns
from vehreid.data.synthetic.mesh import Color

T = TypeVar("T")


class Shape(NamedTuple):
    """Sizes in metres."""

    length: float
    width: float
    waist: float  # from the ground to the windows
    cabin_height: float
    bonnet: float  # length ahead of the cabin
    deck: float  # length behind it
    front_rake: float  # how far the windscreen leans back
    rear_rake: float
    nose_drop: float  # how far the bonnet falls
    wheel_radius: float


# How far each size strays from its type's, as a share of it.
SHAPE_SPREAD = Shape(0.07, 0.06, 0.08, 0.16, 0.18, 0.2, 0.3, 0.4, 0.3, 0.1)

TYPES = {
    "sedan": Shape(4.6, 1.8, 0.98, 0.48, 1.1, 0.7, 0.65, 0.5, 0.16, 0.33),
    "hatchback": Shape(3.9, 1.72, 1.0, 0.52, 0.9, 0.12, 0.65, 0.42, 0.18, 0.31),
    "suv": Shape(4.6, 1.92, 1.2, 0.6, 1.15, 0.12, 0.48, 0.2, 0.12, 0.39),
    "van": Shape(5.0, 1.95, 1.25, 0.9, 0.6, 0.1, 0.6, 0.07, 0.25, 0.35),
    "pickup": Shape(5.3, 1.92, 1.2, 0.62, 1.25, 1.85, 0.45, 0.08, 0.1, 0.4),
    "truck": Shape(6.6, 2.25, 1.45, 0.95, 0.14, 4.6, 0.25, 0.03, 0.1, 0.46),
    "bus": Shape(9.0, 2.5, 1.55, 1.35, 0.1, 0.1, 0.2, 0.08, 0.06, 0.5),
}
TYPE_WEIGHTS = {"sedan": 6, "hatchback": 4, "suv": 4, "van": 3, "pickup": 2, "truck": 2, "bus": 2}

PAINTS: dict[str, Color] = {
    "white": (228, 228, 224),
    "black": (42, 42, 47),
    "silver": (168, 172, 178),
    "gray": (102, 105, 110),
    "red": (178, 36, 38),
    "blue": (40, 76, 165),
    "green": (42, 118, 72),
    "yellow": (226, 194, 48),
    "orange": (220, 116, 36),
    "brown": (116, 78, 52),
}
PAINT_WEIGHTS = dict(zip(PAINTS, (10, 7, 8, 6, 5, 5, 2, 2, 2, 2), strict=True))
LIGHTNESS_SPREAD, HUE_SPREAD = 9, 3  # in 8-bit levels

BLACK, GRAY, CHROME, WHITE = (26, 26, 28), (96, 98, 102), (190, 193, 198), (238, 238, 234)
TRIMS = (BLACK, GRAY, CHROME, WHITE)
ACCENTS = (
    BLACK,
    WHITE,
    (205, 40, 40),
    (35, 90, 205),
    (240, 205, 40),
    (40, 160, 85),
    (240, 130, 30),
)
TINTS = ((20, 23, 28), (48, 78, 122), (52, 98, 88), (104, 82, 56), (128, 150, 168))
PLATES = (WHITE, (235, 200, 50), (40, 75, 185))
LOAD_WEIGHTS = {"nothing": 4, "sunroof": 2, "rails": 2, "box": 2, "sign": 1}


class Mark(NamedTuple):
    pattern: str
    color: Color


@dataclass(frozen=True)
class Vehicle:
    type: str
    color: str
    shape: Shape
    # Seen from every side
    paint: Color
    trim: Color
    tint: Color
    roof: Color
    stripe: Color | None
    load: Mark
    cargo: Color  # a truck's box, or a pickup's bed
    # Seen from both ends
    plate: Color
    # Seen on one face
    grille: Mark
    headlamps: str
    bonnet_mark: Mark | None
    door_mark: Mark | None
    side_windows: int
    hubs: Color
    tail_lamps: str
    tailgate_mark: Mark | None
    # Of a vehicle made in series
    model: str = ""
    pillars: Color | None = None  # round the windows, where they are not painted
    details: Mapping[str, Mark] = field(default_factory=dict)  # by panel


def draw_vehicle(rng: np.random.Generator) -> Vehicle:
    kind, color = pick_weighted(rng, TYPE_WEIGHTS), pick_weighted(rng, PAINT_WEIGHTS)
    shape, paint = draw_shape(kind, rng), draw_paint(color, rng)
    accents = accents_on(paint)

    def mark(choices: Collection[str], chance: float) -> Mark | None:
        return Mark(pick(rng, choices), pick(rng, accents)) if rng.random() < chance else None

    return Vehicle(
        type=kind,
        color=color,
        shape=shape,
        paint=paint,
        trim=pick(rng, (paint, *TRIMS)),
        tint=pick(rng, TINTS),
        roof=pick(rng, accents) if rng.random() < 0.4 else paint,
        stripe=pick(rng, accents) if rng.random() < 0.5 else None,
        load=Mark(pick_weighted(rng, LOAD_WEIGHTS), pick(rng, accents)),
        cargo=pick(rng, (paint, paint, GRAY, CHROME, WHITE)),
        plate=pick(rng, PLATES),
        grille=Mark(pick(rng, patterns.GRILLES), pick(rng, (BLACK, BLACK, CHROME))),
        headlamps=pick(rng, patterns.HEADLAMPS),
        bonnet_mark=mark(patterns.BONNET_MARKS, 0.5),
        door_mark=mark(patterns.DOOR_MARKS, 0.65),
        side_windows=int(rng.integers(1, 4)),
        hubs=pick(rng, TRIMS[1:]),
        tail_lamps=pick(rng, patterns.TAIL_LAMPS),
        tailgate_mark=mark(patterns.TAILGATE_MARKS, 0.6),
    )


def draw_shape(kind: str, rng: np.random.Generator) -> Shape:
    stretch = 1 + np.multiply(SHAPE_SPREAD, rng.uniform(-1, 1, len(SHAPE_SPREAD)))
    return Shape(*np.multiply(TYPES[kind], stretch).tolist())


def draw_paint(color: str, rng: np.random.Generator) -> Color:
    shade = LIGHTNESS_SPREAD * rng.uniform(-1, 1) + HUE_SPREAD * rng.uniform(-1, 1, 3)
    red, green, blue = (round(level) for level in PAINTS[color] + shade)
    return red, green, blue


def accents_on(ground: Color) -> list[Color]:
    """Nobody paints a mark that cannot be seen."""
    return [accent for accent in ACCENTS if np.linalg.norm(np.subtract(accent, ground)) > 90]


def pick(rng: np.random.Generator, choices: Collection[T]) -> T:
    return list(choices)[rng.integers(len(choices))]


def pick_weighted(rng: np.random.Generator, weights: Mapping[str, int]) -> str:
    return pick(rng, [name for name, weight in weights.items() for _ in range(weight)])
