"""The outlines of marks, in the (u, v) square of the panel that bears them."""

import numpy as np

from vehreid.data.synthetic.mesh import Floats


def box(u0: float, u1: float, v0: float, v1: float) -> Floats:
    return np.array([(u0, v0), (u1, v0), (u1, v1), (u0, v1)], dtype=float)


def oval(u0: float, u1: float, v0: float, v1: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    circle = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    return circle * (u1 - u0, v1 - v0) + (u0, v0)


def outline(*points: tuple[float, float]) -> Floats:
    return np.array(points, dtype=float)


# A mark off the centre line is mirrored, so the front, rear and top list one of each pair.
GRILLES = {
    "wide": [box(0.22, 0.78, 0.15, 0.9)],
    "slit": [box(0.22, 0.78, 0.6, 0.9)],
    "bars": [box(0.25, 0.75, 0.1, 0.35), box(0.25, 0.75, 0.65, 0.9)],
    "twin": [box(0.26, 0.45, 0.15, 0.9)],
    "shield": [outline((0.42, 0), (0.58, 0), (0.74, 0.95), (0.26, 0.95))],
}
HEADLAMPS = {
    "round": [oval(0, 0.2, 0.2, 0.95)],
    "square": [box(0, 0.19, 0.25, 0.9)],
    "strip": [box(0, 0.27, 0.62, 0.95)],
    "wedge": [outline((0, 0.2), (0.27, 0.5), (0.15, 0.95), (0, 0.95))],
}
TAIL_LAMPS = {
    "round": [oval(0, 0.22, 0.25, 0.95)],
    "upright": [box(0, 0.13, 0.05, 1)],
    "wide": [box(0, 0.28, 0.55, 0.95)],
    "bar": [box(0, 1, 0.72, 0.98)],
}
TAILGATE_MARKS = {
    "panel": [box(0.28, 0.72, 0.05, 0.9)],
    "disc": [oval(0.32, 0.68, 0, 1)],
    "pair": [box(0.22, 0.42, 0.05, 0.9)],
    "band": [box(0.1, 0.9, 0.05, 0.5)],
}
BONNET_MARKS = {
    "stripe": [box(0.36, 0.64, 0, 1)],
    "twin": [box(0.2, 0.4, 0, 1)],
    "patch": [box(0.12, 0.88, 0.2, 0.85)],
    "arrow": [outline((0.5, 0.05), (0.9, 0.95), (0.1, 0.95))],
}
DOOR_MARKS = {
    "panel": [box(0.36, 0.62, 0.05, 0.92)],
    "disc": [oval(0.4, 0.58, 0, 1)],
    "pair": [box(0.31, 0.43, 0.1, 0.9), box(0.55, 0.67, 0.1, 0.9)],
    "wedge": [outline((0.28, 0.05), (0.72, 0.05), (0.72, 0.95))],
    "slashes": [outline((u, 0), (u + 0.08, 0), (u + 0.16, 1), (u + 0.08, 1)) for u in (0.3, 0.5)],
}

# The small things that tell two vehicles of one model line apart, by the panel that bears them.
DETAILS = {
    "all_round": {"pinstripe": [box(0, 1, 0.72, 1)]},
    "windscreen": {
        "sun strip": [box(0.03, 0.97, 0.66, 0.9)],
        "permits": [box(0.05, 0.22, 0.45, 0.88)],
        "papers": [box(0.33, 0.67, 0.07, 0.38)],
    },
    "bonnet": {
        "badge": [oval(0.38, 0.62, 0.1, 0.45)],
        "guard": [box(0.08, 0.92, 0.02, 0.2)],
        "vents": [box(0.14, 0.3, 0.5, 0.85)],
    },
    "door": {
        "badge": [oval(0.36, 0.48, 0.1, 0.95)],
        "strip": [box(0.27, 0.73, 0.1, 0.42)],
        "label": [box(0.52, 0.68, 0.3, 0.9)],
    },
    "rear_window": {
        "sticker": [oval(0.37, 0.63, 0.3, 0.85)],
        "banner": [box(0.1, 0.9, 0.62, 0.88)],
        "cushions": [box(0.14, 0.34, 0.25, 0.62)],
    },
    "tailgate": {
        "badge": [oval(0.39, 0.61, 0.05, 0.7)],
        "strip": [box(0.24, 0.76, 0.1, 0.45)],
    },
}
