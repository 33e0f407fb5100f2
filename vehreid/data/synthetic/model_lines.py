"""Vehicles made in series: those of one model line differ only in their paint and small things."""

from dataclasses import replace

import numpy as np

from vehreid.data.synthetic import patterns
from vehreid.data.synthetic.vehicles import (
    BLACK,
    CHROME,
    GRAY,
    PLATES,
    TINTS,
    TRIMS,
    WHITE,
    Mark,
    Vehicle,
    accents_on,
    draw_paint,
    draw_shape,
    pick,
    pick_weighted,
)

# How many lines there are of each type. Sedans, black, white and grey are commoner than in VeRi.
TRAINED_LINES = {"sedan": 19, "suv": 5, "hatchback": 3, "van": 2, "pickup": 1, "truck": 1, "bus": 1}
TEST_ONLY_LINES = {"sedan": 5, "suv": 1, "hatchback": 1, "van": 1}
PAINT_WEIGHTS = {"black": 39, "white": 26, "gray": 23, "red": 4, "blue": 4, "brown": 2, "green": 2}
LOAD_WEIGHTS = {"nothing": 4, "sunroof": 2, "rails": 2, "box": 1, "sign": 1}
TWO_TONE_CHANCE = 0.25
GLASS = ("windscreen", "rear_window")
DETAIL_CHANCE = 0.5  # on each panel that can bear one


def draw_lines(rng: np.random.Generator) -> tuple[list[Vehicle], list[Vehicle]]:
    """A bare vehicle of each line: those that any split shows, and those kept for the test."""
    trained, test_only = (
        rng.permutation([kind for kind, count in lines.items() for _ in range(count)]).tolist()
        for lines in (TRAINED_LINES, TEST_ONLY_LINES)
    )
    lines = [_draw_line(f"m{n:02d}", kind, rng) for n, kind in enumerate(trained + test_only, 1)]
    return lines[: len(trained)], lines[len(trained) :]


def _draw_line(name: str, kind: str, rng: np.random.Generator) -> Vehicle:
    return Vehicle(
        type=kind,
        color="gray",
        shape=draw_shape(kind, rng),
        paint=GRAY,
        trim=GRAY,
        tint=BLACK,
        roof=GRAY,
        stripe=None,
        load=Mark("nothing", GRAY),
        cargo=GRAY,
        plate=GRAY,
        grille=Mark(pick(rng, patterns.GRILLES), pick(rng, (BLACK, BLACK, CHROME))),
        headlamps=pick(rng, patterns.HEADLAMPS),
        bonnet_mark=None,
        door_mark=None,
        side_windows=int(rng.integers(1, 4)),
        hubs=GRAY,
        tail_lamps=pick(rng, patterns.TAIL_LAMPS),
        tailgate_mark=None,
        model=name,
        pillars=pick(rng, (None, None, BLACK, CHROME)),
    )


def draw_from_line(line: Vehicle, rng: np.random.Generator) -> Vehicle:
    color = pick_weighted(rng, PAINT_WEIGHTS)
    paint, tint = draw_paint(color, rng), pick(rng, TINTS)
    details = {
        panel: Mark(pick(rng, choices), pick(rng, accents_on(tint if panel in GLASS else paint)))
        for panel, choices in patterns.DETAILS.items()
        if rng.random() < DETAIL_CHANCE
    }
    return replace(
        line,
        color=color,
        paint=paint,
        roof=pick(rng, (BLACK, CHROME, WHITE)) if rng.random() < TWO_TONE_CHANCE else paint,
        cargo=paint,
        trim=pick(rng, (paint, paint, BLACK, GRAY, CHROME)),
        tint=tint,
        load=Mark(pick_weighted(rng, LOAD_WEIGHTS), pick(rng, accents_on(paint))),
        plate=pick(rng, PLATES),
        hubs=pick(rng, TRIMS),
        details=details,
    )
