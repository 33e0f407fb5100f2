"""Scores against the settings that were swept, in whichever form suits those settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

from vehreid.report import charts
from vehreid.report.comparison_notes import as_cell, described
from vehreid.report.row_labels import Label
from vehreid.report.samples import Interval

MAX_HEAT_MAPS, MAX_HEAT_MAP_SIDE = 12, 12


class Point(NamedTuple):
    label: Label
    mean: float
    interval: Interval | None
    chosen: bool

    @property
    def span(self) -> tuple[float, float]:
        return self.interval[1:] if self.interval else (self.mean, self.mean)


@dataclass(frozen=True)
class Curve:
    """Against one numeric setting."""

    setting: str
    chart: bytes
    form = "curve"


@dataclass(frozen=True)
class HeatMap:
    """Against two settings, with any others held fixed."""

    fixed: str
    down: str
    across: str
    columns: list[str]
    rows: list[tuple[str, list[Point | None]]]
    form = "heat_map"


@dataclass(frozen=True)
class Listing:
    """A line for each point, where the settings form no scale and no grid."""

    rows: list[tuple[str, Point]]
    form = "listing"


Figure = Curve | HeatMap | Listing


def figures(points: Sequence[Point]) -> list[Figure]:
    axes = _axes([point.label for point in points])
    numeric = [key for key, values in axes.items() if all(map(_is_number, values))]
    if len(axes) == len(numeric) == 1:
        return [_curve(points, numeric[0], joined=True)]
    if len(axes) > 1 and (maps := _heat_maps(points, axes)):
        return maps
    # As after a random search: each number alone, and the other settings together.
    found: list[Figure] = [_curve(points, key, joined=False) for key in numeric]
    named = [key for key in axes if key not in numeric]
    if named or not numeric:
        found.append(Listing([(described({k: p.label[k] for k in named}), p) for p in points]))
    return found


def _axes(labels: Sequence[Label]) -> dict[str, list[Any]]:
    """The values of each setting that varies in its own right.

    Others only follow: `size=small` brings its own epochs, and one setting may copy another.
    """
    columns: dict[str, list[Any]] = {}
    for key in labels[0]:
        own = [label[key] for label in labels]
        if len(_distinct(own)) > 1 and not any(_follows(own, axis) for axis in columns.values()):
            columns[key] = own
    return {key: _distinct(column) for key, column in columns.items()}


def _follows(column: list[Any], leader: list[Any]) -> bool:
    is_named = any(isinstance(value, str | bool) for value in leader)
    pairs = _distinct(list(zip(column, leader, strict=True)))
    return column == leader or (is_named and len(pairs) == len(_distinct(leader)))


def _distinct(values: list[Any]) -> list[Any]:
    """Numbers in order of size, after any other values in order of appearance."""
    distinct = {repr(value): value for value in values}.values()
    return sorted(distinct, key=lambda value: (True, value) if _is_number(value) else (False, 0))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _curve(points: Sequence[Point], setting: str, joined: bool) -> Curve:
    ordered = sorted(points, key=lambda point: point.label[setting])
    chart = charts.sweep_chart(
        [point.label[setting] for point in ordered],
        [(point.mean, *point.span) for point in ordered],
        [point.chosen for point in ordered],
        joined,
    )
    return Curve(setting, chart)


def _heat_maps(points: Sequence[Point], axes: dict[str, list[Any]]) -> list[Figure]:
    """None if the points fill too little of the grid, or the grid is too large to read."""
    *others, down, across = sorted(axes, key=lambda key: len(axes[key]))
    if (
        prod(map(len, axes.values())) >= 2 * len(points)
        or prod(len(axes[key]) for key in others) > MAX_HEAT_MAPS
        or len(axes[down]) > MAX_HEAT_MAP_SIDE
    ):
        return []
    if len(axes[across]) > MAX_HEAT_MAP_SIDE:  # a page has more room downwards
        down, across = across, down
    at = {repr([p.label[key] for key in (*others, down, across)]): p for p in points}
    return [
        HeatMap(
            described(dict(zip(others, fixed, strict=True))) if others else "",
            down,
            across,
            list(map(as_cell, axes[across])),
            [
                (as_cell(y), [at.get(repr([*fixed, y, x])) for x in axes[across]])
                for y in axes[down]
            ],
        )
        for fixed in product(*(axes[key] for key in others))
    ]
