"""Scores as tables in the terminal. Fractions are printed as percentages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Column, Table

from vehreid.console import printable, show

SCORES = {
    "mAP": "mAP",
    "rank1": "rank-1",
    "rank5": "rank-5",
    "mINP": "mINP",
    "cross_view_mAP": "x-view",
}


def table(*left: str, right: tuple[str, ...] = ()) -> Table:
    """Text columns, then columns of numbers."""
    text = (Column(name, overflow="fold") for name in left)
    numbers = (Column(name, justify="right") for name in right)
    return Table(*text, *numbers, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)


def print_job(metrics: Mapping[str, Any], folder: Path) -> None:
    stages = table("stage", "status", right=("val mAP", *SCORES.values(), "time"))
    accuracies = []
    for name, stage in metrics["stages"].items():
        time = f"{stage['seconds']:.0f} s"
        stages.add_row(name, stage["status"], percent(stage["val_mAP"]), *_cells(stage), time)
        accuracies += [
            f"{name}: {key.replace('_', ' ')} on the test vehicles: {percent(value)}"
            for key, value in stage.items()
            if key.endswith("accuracy")
        ]
    show(stages, *accuracies)
    if metrics["protocol"]:
        print_scores(metrics)
    else:
        show("The dataset has no test set, so there are no test scores.")
    if test_sets := metrics.get("test_sets"):
        each = table("test set", "trained on", "protocol", right=tuple(SCORES.values()))
        for name, scores in test_sets.items():
            trained_on = "yes" if scores["trained_on"] else "no"
            each.add_row(name, trained_on, scores["protocol"], *_cells(scores))
        show(each)
    show(*debug_warnings(metrics), f"Saved in {printable(str(folder))}")


def debug_warnings(metrics: Mapping[str, Any]) -> list[str]:
    if not metrics.get("debug"):
        return []
    return [f"This is a debug run ({', '.join(metrics['debug'])}), so its scores are not results."]


def print_scores(scores: Mapping[str, Any]) -> None:
    rows = {scores["protocol"]: scores}
    for name, part in scores.get("model_lines", {}).items():
        rows[f"  {name} model lines"] = part
    if "image_to_track" in scores:
        rows["image_to_track"] = scores["image_to_track"]
    if processed := scores.get("post_processed"):
        rows[" + ".join([scores["protocol"], *processed["steps"]])] = processed
    if "deviation" in scores:
        rows[f"deviation of {scores['draws']} draws"] = scores["deviation"]
    protocols = table("protocol", right=(*SCORES.values(), "trapezoid mAP"))
    for name, row in rows.items():
        protocols.add_row(name, *_cells(row), percent(row.get("mAP_trapezoid")))

    note = f"{scores['scored_queries']:,} queries against a gallery of {scores['gallery_size']:,}"
    if scores["unmatched_queries"]:
        note += f"; {scores['unmatched_queries']:,} more have no possible match"
    if scores["intervals"]:
        note += ". 95% interval of mAP: {} to {}".format(*map(percent, scores["intervals"]["mAP"]))
    show(protocols, f"{note}.")


def print_check(report: Mapping[str, Any]) -> None:
    splits = table("split", right=("images", "vehicles", "with viewpoint", "published"))
    for name, viewpoints in report["viewpoints"].items():
        images, vehicles = report[name]["images"], report[name]["vehicles"]
        published = report[name].get("published")
        splits.add_row(
            name,
            *(f"{count:,}" for count in (images, vehicles, images - viewpoints["unknown"])),
            "{images:,} of {vehicles:,}".format(**published) if published else "-",
        )
    problems = [f"{'Error' if p['fatal'] else 'Note'}: {p['message']}" for p in report["problems"]]
    show(*([splits] if splits.rows else []), *problems or ["No problems found."])


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def _cells(scores: Mapping[str, Any]) -> list[str]:
    return [percent(scores.get(name)) for name in SCORES]
