"""Run one of the papers' tables, and print our figures beside the published ones.

    python -m experiments.tables vami_table1 [OVERRIDES]

The overrides are those of `python -m vehreid.run`. Finished stages are reused, so repeating the
command resumes the table, or prints it again.
"""

import argparse
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import Any

import yaml

from vehreid.report.comparison import Difference, Group, read_groups
from vehreid.report.comparison_table import interval, spread, to_markdown
from vehreid.report.tables import percent

PUBLISHED = yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())
NEGLIGIBLE = 0.01  # of mAP


def verdict(claim: str | None, difference: Difference | None) -> str:
    """Held if the whole interval is on the paper's side; not held if none of it is by a point."""
    if claim is None or difference is None:
        return "-"
    sign = 1 if claim == "better" else -1
    least, most = sorted([sign * difference.low, sign * difference.high])
    return "held" if least > 0 else "not held" if most < NEGLIGIBLE else "unclear"


def track_map(group: Group) -> float | None:
    by_track = [run.scores.get("image_to_track", {}) for run in group.runs.values()]
    return mean(scores["mAP_trapezoid"] for scores in by_track) if all(by_track) else None


def format_table(table: dict[str, Any], sweep: Path) -> str:
    # A job's post-processed scores come after its plain ones, and so take the row.
    groups = {next(iter(g.runs.values())).settings["ablation"]: g for g in read_groups([sweep])}
    baseline = groups[next(iter(table["rows"]))]
    header = ["", "paper mAP / rank-1", "mAP", "rank-1", "cross-view mAP", "track mAP"]
    lines = [[*header, "mAP difference (95%)", "claim"]]
    for name, row in table["rows"].items():
        group = groups[name]
        difference = group.minus(baseline, "mAP")
        lines.append(
            [
                row["label"],
                "{:.2f} / {:.2f}".format(*row["figures"]) if "figures" in row else "-",
                *(spread(group, score) for score in ("mAP", "rank1", "cross_view_mAP")),
                percent(track_map(group)),
                interval(difference),
                verdict(row.get("claim"), difference),
            ]
        )
    run = next(iter(baseline.runs.values()))
    return (
        f"{to_markdown(lines)}\nPaper: {table['source']}\n"
        f"Ours: {run.settings['dataset.name']} at size={run.settings['size']}, {run.test[1]}, "
        f"{len(baseline.runs)} seed(s). Track mAP is image-to-track, with the trapezoid AP."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=PUBLISHED)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    name = arguments.table

    # Hydra's folder links to this command's jobs, and to no older ones.
    sweep = Path("outputs", "tables", f"{name}-{datetime.now():%Y%m%d-%H%M%S}")
    command = [
        sys.executable,
        "-m",
        "vehreid.run",
        f"experiment={name}",
        f"hydra.sweep.dir={sweep}",
    ]
    if code := subprocess.run([*command, *arguments.overrides], stdout=sys.stderr).returncode:
        sys.exit(code)
    print(format_table(PUBLISHED[name], sweep))


if __name__ == "__main__":
    main()
