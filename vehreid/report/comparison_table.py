"""A comparison as records for programs, and as tables for people."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from vehreid.console import printable
from vehreid.report import formats
from vehreid.report.comparison import SCORES, Comparison, Group
from vehreid.report.comparison_notes import as_cell, caveats, choice, signed
from vehreid.report.formats import Table
from vehreid.report.row_labels import TEST_SET, lettered
from vehreid.report.samples import Sample

_SHOWN = {"mAP": "mAP", "rank1": "rank-1", "cross_view_mAP": "cross-view mAP"}
_FIGURES = ("mean", "deviation", "difference", "low", "high")


def records(comparison: Comparison) -> list[dict[str, Any]]:
    """Everything, in fractions."""

    def figures(group: Group, sample: Sample | None, score: str) -> dict[str, float | None]:
        if sample is None:
            return dict.fromkeys(_FIGURES)
        gain = group.minus(comparison.baseline, score, sample) or (None, None, None)
        values = sample.mean(score), sample.deviation(score), *gain
        return dict(zip(_FIGURES, values, strict=True))

    def on_test_set(group: Group, sample: Sample) -> dict[str, Any]:
        basis = {"test_set": sample.basis.fingerprint, "protocol": sample.basis.protocol}
        return basis | {score: figures(group, sample, score) for score in SCORES}

    return [
        {
            "settings": group.settings,
            "baseline": group is comparison.baseline,
            "best": group in comparison.best,
            "debug": group.first.debug,
            "seeds": sorted(group.runs),
            "jobs": [str(run.folder) for run in group.runs.values()],
            "training_seconds": group.seconds,
            "training_data": group.first.data,
            "code": group.first.code,
            "validation_set": group.validation and group.validation.basis.fingerprint,
            "val_mAP": figures(group, group.validation, "mAP"),
            **on_test_set(group, group.test),
            "test_sets": {
                name: on_test_set(group, sample) for name, sample in group.further_tests.items()
            },
        }
        for group in comparison.groups
    ]


def to_csv(comparison: Comparison) -> str:
    def columns(scores: Mapping[str, Any], names: tuple[str, ...], prefix: str = "") -> Any:
        return {f"{prefix}{n}_{figure}": scores[n][figure] for n in names for figure in _FIGURES}

    rows = []
    for group, record in zip(comparison.groups, records(comparison), strict=True):
        row = group.label | {"seeds": len(group.runs), "training_seconds": group.seconds}
        row |= columns(record, (*SCORES, "val_mAP")) | {"best": record["best"]}
        for name, scores in record["test_sets"].items():
            row |= {f"{name}/test_set": scores["test_set"]} | columns(scores, SCORES, f"{name}/")
        rows.append(row)
    header, text = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    lines: list[list[Any]] = [header, *([row.get(key) for key in header] for row in rows)]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(formats.spreadsheet_cell, line) for line in lines)
    return text.getvalue()


def to_markdown(comparison: Comparison) -> str:
    parts = []
    for caption, table in for_reading(comparison).items():
        parts += [f"{formats.markdown_text(caption)}\n"] if caption else []
        parts.append(formats.to_markdown(table))
    return "\n".join([*parts, *(f"{formats.markdown_text(note)}\n" for note in notes(comparison))])


def to_latex(comparison: Comparison) -> str:
    return "\n".join(
        (f"% {printable(caption)}\n" if caption else "") + formats.to_latex(table)
        for caption, table in for_reading(comparison).items()
    )


def notes(comparison: Comparison) -> list[str]:
    return list(filter(None, [choice(comparison), *caveats(comparison)]))


def for_reading(comparison: Comparison) -> dict[str, Table]:
    """The main scores in percent, by caption. The main table has none, and comes first."""
    groups = comparison.groups
    main = _label_columns(groups)
    if any(group.validation for group in groups):
        main.append(["val mAP", *(spread(group.validation, "mAP") for group in groups)])
    if comparison.best:
        main.append(["chosen", *("yes" if group in comparison.best else "" for group in groups)])
    main += _score_columns({group: group.test for group in groups}, comparison.baseline)
    main.append(["training", *(f"{group.seconds:.0f} s" for group in groups)])

    tables = {"": main}
    for name in dict.fromkeys(name for group in groups for name in group.further_tests):
        samples = {g: g.further_tests[name] for g in groups if name in g.further_tests}
        columns = [column for column in _label_columns(list(samples)) if column[0] != TEST_SET]
        letters = lettered([sample.basis for sample in samples.values()])
        columns += [[TEST_SET, *map(as_cell, letters)]] if len(set(letters)) > 1 else []
        columns += _score_columns(samples, comparison.baseline)
        tables[f"On the test set of {name}:"] = columns
    return {caption: list(zip(*columns, strict=True)) for caption, columns in tables.items()}


def spread(sample: Sample | None, score: str) -> str:
    if sample is None or (mean := sample.mean(score)) is None:
        return "-"
    deviation = sample.deviation(score)
    return f"{100 * mean:.1f}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")


def _label_columns(groups: list[Group]) -> list[list[str]]:
    labels = [[key, *(as_cell(group.label[key]) for group in groups)] for key in groups[0].label]
    return [*labels, ["seeds", *(str(len(group.runs)) for group in groups)]]


def _score_columns(samples: Mapping[Group, Sample], baseline: Group) -> list[list[str]]:
    columns = []
    for score, title in _SHOWN.items():
        if any(sample.mean(score) is not None for sample in samples.values()):
            gains = (
                "baseline" if group is baseline else signed(group.minus(baseline, score, sample))
                for group, sample in samples.items()
            )
            columns.append([title, *(spread(sample, score) for sample in samples.values())])
            columns.append(["difference (95%)", *gains])
    return columns
