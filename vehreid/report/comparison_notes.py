"""A comparison in sentences: which row validation chooses, and what cannot be compared."""

from collections.abc import Iterator
from typing import Any

from vehreid.report.comparison import Comparison, Group
from vehreid.report.row_labels import CODE, TEST_SET, TRAINING_DATA, Label
from vehreid.report.runs import PLAIN
from vehreid.report.samples import Interval
from vehreid.report.tables import percent

_ORIGIN_NOTES = {
    TEST_SET: "The rows have different test sets. Compare test scores only within one letter.",
    TRAINING_DATA: "Jobs that name the same training data had other images or labels, or did not "
    "record them. They are not averaged, and are not paired if their letters differ.",
    CODE: "Jobs that name the same code ran different versions of it, or did not record it. "
    "They are not averaged, and are not paired if a stage that they share was edited.",
}


def choice(comparison: Comparison) -> str | None:
    """None if there is nothing to choose between."""
    contenders, best = comparison.contenders, comparison.best
    if len(contenders) < 2:
        return None
    if not best:
        return f"No row is chosen: {_why_none(contenders)} Test scores never choose."
    score = percent(comparison.ranking[best[0]])
    if len(best) > 1:
        return f"{len(best)} rows tie for the best validation mAP, {score}."
    winner, second, *_ = comparison.ranking
    sentence = f"Validation chooses {described(winner.label)}, with {score} mAP."
    if lead := winner.minus(second, "mAP", winner.validation):
        doubt = ", which may be chance" if lead.low <= 0 else ""
        sentence += f" Its lead over the next row is {signed(lead)}{doubt}."
        if len(winner.runs.keys() & second.runs.keys()) == 1:
            sentence += " With one seed, that interval leaves out the luck of training."
    return sentence


def caveats(comparison: Comparison) -> Iterator[str]:
    if len(comparison.real) < len(comparison.groups):
        yield "The scores of debug runs are not results, so they are never paired, chosen or drawn."
    yield from (note for name, note in _ORIGIN_NOTES.items() if name in comparison.baseline.origin)
    if len({group.test.basis.protocol for group in comparison.groups}) > 1:
        yield "The rows were scored by different protocols. Compare scores only within one."
    if len({group.test.basis.may_count_frames for group in comparison.groups}) > 1:
        yield (
            "Some jobs were scored by vehreid 0.2.0, which could count a query's own video frames "
            "as matches. They are not paired with later jobs."
        )
    if comparison.best and any(g.first.settings["scores"] != PLAIN for g in comparison.real):
        yield "Validation scores are plain, so they do not choose between kinds of post-processing."
    if jobs := comparison.unfinished:
        yield f"{len(jobs)} unfinished job(s) are left out, such as {jobs[0].name}."


def described(label: Label) -> str:
    given = {key: value for key, value in label.items() if value not in (None, PLAIN)}
    return ", ".join(f"{key}={value}" for key, value in given.items()) or "the defaults"


def as_cell(value: Any) -> str:
    return "-" if value is None else str(value)


def signed(gain: Interval | None) -> str:
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in gain)) if gain else "-"


def _why_none(contenders: list[Group]) -> str:
    lacking = sum(group.validation is None for group in contenders)
    if not lacking:
        return "the rows do not all have the same validation set and protocol."
    who = "the jobs" if lacking == len(contenders) else f"{lacking} of the {len(contenders)} rows"
    return f"{who} had no validation vehicles. Hold some out with dataset.val_fraction=0.1."
