"""A comparison as Markdown, CSV, LaTeX or JSON."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from vehreid.report.comparison import SCORES, Difference, Group

Table = Sequence[Sequence[str]]  # its first row is the header

_SHOWN = {"mAP": "mAP", "rank1": "rank-1", "cross_view_mAP": "cross-view mAP"}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    **{special: f"\\{special}" for special in "&%$#_{}"},
}


def records(groups: Sequence[Group], baseline: Group) -> list[dict[str, Any]]:
    """Everything, in fractions."""

    def figures(group: Group, score: str) -> dict[str, float | None]:
        difference = group.minus(baseline, score) or (None, None, None)
        own = {"mean": group.mean(score), "deviation": group.deviation(score)}
        return own | dict(zip(("difference", "low", "high"), difference, strict=True))

    return [
        {
            "settings": group.label,
            "baseline": group is baseline,
            "seeds": sorted(group.runs),
            "jobs": [str(run.folder) for run in group.runs.values()],
            "training_seconds": group.seconds,
            **{score: figures(group, score) for score in SCORES},
        }
        for group in groups
    ]


def to_csv(groups: Sequence[Group], baseline: Group) -> str:
    rows = [
        {key: _spreadsheet_text(value) for key, value in record["settings"].items()}
        | {"seeds": len(record["seeds"]), "training_seconds": record["training_seconds"]}
        | {f"{score}_{name}": value for score in SCORES for name, value in record[score].items()}
        for record in records(groups, baseline)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def for_reading(groups: Sequence[Group], baseline: Group) -> Table:
    """The main scores, in percent."""
    shown = [score for score in _SHOWN if any(group.mean(score) is not None for group in groups)]
    titles = [title for score in shown for title in (_SHOWN[score], "difference (95%)")]
    rows = [[*baseline.label, "seeds", *titles, "training"]]
    for group in groups:
        cells = ["-" if value is None else str(value) for value in group.label.values()]
        cells.append(str(len(group.runs)))
        for score in shown:
            gain = "baseline" if group is baseline else interval(group.minus(baseline, score))
            cells += [spread(group, score), gain]
        rows.append([*cells, f"{group.seconds:.0f} s"])
    return rows


def spread(group: Group, score: str) -> str:
    mean, deviation = group.mean(score), group.deviation(score)
    if mean is None:
        return "-"
    return f"{100 * mean:.1f}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")


def interval(difference: Difference | None) -> str:
    return (
        "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in difference)) if difference else "-"
    )


def to_markdown(table: Table) -> str:
    # An underscore inside a word is plain text already.
    special = re.compile(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")
    header, *rows = (
        [special.sub(r"\\\g<0>", " ".join(cell.split())) for cell in row] for row in table
    )
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (header, ["-" * width for width in widths], *rows)
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def to_latex(table: Table) -> str:
    """For the booktabs package."""
    escapes = str.maketrans(_LATEX)
    header, *rows = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in table)
    opening = rf"\begin{{tabular}}{{{'l' * len(table[0])}}}"
    lines = (opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}")
    return "\n".join(lines) + "\n"


def _spreadsheet_text(value: Any) -> Any:
    looks_like_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if looks_like_formula else value
