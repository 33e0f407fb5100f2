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

from vehreid.report.comparison import Comparison, Group
from vehreid.report.comparison_notes import caveats, signed
from vehreid.report.comparison_table import spread
from vehreid.report.formats import to_markdown
from vehreid.report.samples import Interval
from vehreid.report.tables import percent

PUBLISHED = yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())
NEGLIGIBLE = 0.01  # of mAP


def verdict(claim: str | None, difference: Interval | None) -> str:
    """Held if the whole interval is on the paper's side; not held if none of it is by a point."""
    if claim is None or difference is None:
        return "-"
    sign = 1 if claim == "better" else -1
    least, most = sorted([sign * difference.low, sign * difference.high])
    return "held" if least > 0 else "not held" if most < NEGLIGIBLE else "unclear"


def track_map(group: Group) -> float | None:
    by_track = [run.test.scores.get("image_to_track", {}) for run in group.runs.values()]
    return mean(scores["mAP_trapezoid"] for scores in by_track) if all(by_track) else None


def format_table(table: dict[str, Any], sweep: Path) -> str:
    comparison = Comparison.read([sweep])
    # A job's post-processed scores come after its plain ones, and so take the row.
    groups = {group.first.settings["ablation"]: group for group in comparison.groups}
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
                *(spread(group.test, score) for score in ("mAP", "rank1", "cross_view_mAP")),
                percent(track_map(group)),
                signed(difference),
                verdict(row.get("claim"), difference),
            ]
        )
    run = baseline.first
    ours = (
        f"Ours: {run.dataset} at size={run.settings['size']}, {run.test.basis.protocol}, "
        f"{len(baseline.runs)} seed(s). Track mAP is image-to-track, with the trapezoid AP."
    )
    return "\n".join([to_markdown(lines), f"Paper: {table['source']}", ours, *caveats(comparison)])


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
