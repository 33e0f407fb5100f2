"""A gallery's answers, in the terminal."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from vehreid.console import printable
from vehreid.gallery.gallery import Result
from vehreid.gallery.rewriting import Repaired
from vehreid.gallery.search import Match

log = logging.getLogger(__name__)


def warn_unreadable(messages: Iterable[str]) -> None:
    for message in messages:
        log.warning("Left out %s", printable(message))


def print_indexed(counts: Mapping[str, Any]) -> None:
    numbers = {**counts, "unreadable": len(counts["unreadable"])}
    shown = ["added", "skipped", *filter(numbers.get, ("changed", "moved", "unreadable"))]
    listed = ", ".join(f"{numbers[name]:,} {name}" for name in shown)
    print(f"{listed}. The gallery holds {counts['images']:,}.")


def print_results(results: Iterable[Result]) -> None:
    for result in results:
        if result.error:
            continue
        print(printable(", ".join(result.together) or str(result.query)))
        for rank, match in enumerate(result.matches, 1):
            print(f"{rank:4}  {match.distance:.4f}  {printable(_described(match))}")
        if not result.matches:
            limit = "" if result.threshold is None else f" nearer than {result.threshold:.4f}"
            print(f"      no match{limit}")


def _described(match: Match) -> str:
    time = f"{match.time:.15g}" if isinstance(match.time, float) else match.time
    labels = {"camera": match.camera, "track": match.track, "time": time}
    known = ", ".join(f"{name} {value}" for name, value in labels.items() if value is not None)
    return f"{match.path}  ({known})" if known else match.path


def for_json(result: Result) -> dict[str, Any]:
    """Dates and times of day are written as in ISO 8601."""
    values = asdict(result)
    for match in values["matches"]:
        if not isinstance(match["time"], float | None):
            match["time"] = match["time"].isoformat()
    return values


def print_repaired(repaired: Repaired, images: int) -> None:
    for path in repaired.lost:
        print(f"Lost, as its file cannot be embedded again: {printable(path)}")
    print(f"{repaired.embedded:,} embedded again. The gallery holds {images:,}, all intact.")


def print_calibration(result: Mapping[str, Any]) -> None:
    reached = result["reached"]
    found = "-" if reached["true_match_rate"] is None else f"{100 * reached['true_match_rate']:.1f}"
    print(
        f"With {100 * result['confidence']:g}% confidence, at most "
        f"{100 * result['false_match_rate']:g}% of searches for an absent vehicle find a match.\n"
        f"The threshold is {result['threshold']:.4f} for this gallery of {result['images']:,}, "
        f"and follows its size up to {result['largest_gallery']:,}.\n"
        f"Checked on {reached['vehicles']:,} other vehicles, with {reached['searches']:,} searches "
        f"of {reached['gallery_size']:,} images at {reached['threshold']:.4f}:\n"
        f"  false matches, % of searches  {100 * reached['false_match_rate']:.1f}\n"
        f"  false matches, % of pairs     {100 * reached['pair_false_match_rate']:.2g}\n"
        f"  true matches, % of searches   {found}"
    )
