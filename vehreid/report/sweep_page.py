"""The page of a sweep, or of any comparison: scores against the settings that differ."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from vehreid.report import comparison_notes, comparison_table
from vehreid.report.comparison import Comparison, Group
from vehreid.report.rendering import require_page_path, write_page
from vehreid.report.row_labels import lettered
from vehreid.report.runs import PLAIN, Basis
from vehreid.report.samples import Sample
from vehreid.report.sweep_figures import Figure, Point, figures

log = logging.getLogger(__name__)


class Measure(NamedTuple):
    """Scores that may share a chart."""

    split: str
    dataset: str
    basis: Basis
    steps: str  # of post-processing


class Panel(NamedTuple):
    title: str
    figures: list[Figure]
    means: tuple[float, float]  # the lowest and the highest
    span: tuple[float, float]  # of the intervals


def write_sweep_report(folder: Path, output: Path) -> list[str]:
    """Returns the warnings that head the page."""
    comparison = Comparison.read([folder])
    write_sweep_page(comparison, folder.resolve().name, output)
    if choice := comparison_notes.choice(comparison):
        log.info(choice)
    warnings = list(comparison_notes.caveats(comparison))
    for warning in warnings:
        log.warning(warning)
    return warnings


def write_sweep_page(comparison: Comparison, title: str, output: Path) -> None:
    require_page_path(output)
    write_page(
        output,
        "sweep.html",
        {},
        title=title,
        jobs=len({run.folder for group in comparison.groups for run in group.runs.values()}),
        choice=comparison_notes.choice(comparison),
        has_winner=bool(comparison.best),
        caveats=list(comparison_notes.caveats(comparison)),
        panels=_panels(comparison),
        tables=comparison_table.for_reading(comparison),
    )


def _panels(comparison: Comparison) -> list[Panel]:
    """Validation comes first. Debug runs are not drawn."""
    points: dict[Measure, list[Point]] = defaultdict(list)
    for group in comparison.real:
        for measure, sample in _samples(group).items():
            if (mean := sample.mean("mAP")) is not None:
                chosen = group in comparison.best
                points[measure].append(Point(group.label, mean, sample.interval("mAP"), chosen))
    measures = sorted(points, key=lambda measure: measure.split != "Validation")
    return [
        Panel(
            _title(measure, measures),
            figures(own),
            (min(p.mean for p in own), max(p.mean for p in own)),
            (min(p.span[0] for p in own), max(p.span[1] for p in own)),
        )
        for measure, own in zip(measures, map(points.__getitem__, measures), strict=True)
    ]


def _samples(group: Group) -> dict[Measure, Sample]:
    main, steps = group.first.dataset, group.first.settings["scores"]
    named = [("Test", name, s) for name, s in [(main, group.test), *group.further_tests.items()]]
    named += [("Validation", main, group.validation)] if group.validation else []
    return {Measure(split, name, sample.basis, steps): sample for split, name, sample in named}


def _title(measure: Measure, measures: list[Measure]) -> str:
    namesakes = [other for other in measures if other[:2] == measure[:2]]
    letters = lettered([other.basis.fingerprint for other in namesakes])
    parts = [f"{measure.split} mAP on {measure.dataset}"]
    if len(set(letters)) > 1:
        parts.append(f"set {letters[namesakes.index(measure)]}")
    if len({other.basis.protocol for other in namesakes}) > 1:
        parts.append(f"by {measure.basis.protocol}")
    if measure.steps != PLAIN:
        parts.append(f"with {measure.steps}")
    return ", ".join(parts)
