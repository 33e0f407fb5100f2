"""What tells the rows of a comparison apart: their settings, and what they were run on."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import combinations
from typing import Any

import yaml

from vehreid.config import flatten
from vehreid.report.runs import DATA_SETTINGS, Run

Label = dict[str, Any]

TEST_SET, TRAINING_DATA, CODE, DEBUG = "test set", "training data", "code", "debug run"
_FIRST = ("ablation", "experiment", "stage", "size")  # each stands for many settings


def telling_settings(settings: Sequence[Mapping[str, Any]]) -> list[Label]:
    """Each row's values of the settings that vary, other than by an ablation's own doing."""
    rows = _with_switches(settings)
    keys_of_model: dict[str | None, set[str]] = defaultdict(set)
    for row in rows:
        keys_of_model[row.get("model.name")].update(row)

    def applies(key: str, row: Label) -> bool:
        """A setting may be absent because it is at its default, or because its owner is absent."""
        parts = key.split(".")
        owners = (".".join(parts[:end]) for end in range(1, len(parts)))
        if key in row:
            return True
        if any(row.get(owner) is False for owner in owners):
            return False
        if parts[0] == "stages":
            return any(name.startswith(f"stages.{parts[1]}.") for name in row)
        return parts[0] != "model" or key in keys_of_model[row.get("model.name")]

    def varies(key: str) -> bool:
        values = defaultdict(set)
        for row in rows:
            if applies(key, row):
                ablation = row.get("ablation")
                setter = ablation if key in _keys_of_ablation(ablation) else None
                values[setter].add(repr(row.get(key)))
        return any(len(found) > 1 for found in values.values())

    keys = list(filter(varies, dict.fromkeys([*_FIRST, *(key for row in rows for key in row)])))
    return [{key: row.get(key) for key in keys} for row in rows]


def telling_origins(runs: Sequence[Run]) -> list[Label]:
    """Letters for the test sets if they differ, and for data and code that changed unannounced."""
    columns: dict[str, Sequence[Any]] = {}
    if len({run.test.basis.fingerprint for run in runs}) > 1:
        columns[TEST_SET] = lettered([run.test.basis.fingerprint for run in runs])
    changed = {name for pair in combinations(runs, 2) for name in unexplained_changes(*pair)}
    if TRAINING_DATA in changed:
        columns[TRAINING_DATA] = lettered([run.data for run in runs])
    if CODE in changed:
        digests = [tuple(run.code.items()) if any(run.code.values()) else None for run in runs]
        columns[CODE] = lettered(digests)
    if any(run.debug for run in runs):
        columns[DEBUG] = [", ".join(run.debug) or None for run in runs]
    return [{name: cells[row] for name, cells in columns.items()} for row in range(len(runs))]


def unexplained_changes(one: Run, other: Run) -> dict[str, bool]:
    """Which of data and code differ although the settings name the same.

    Each comes with whether the change is certain: it is not where one job has no record.
    """
    changes: dict[str, list[bool]] = defaultdict(list)
    if one.data != other.data and _naming_data(one) == _naming_data(other):
        changes[TRAINING_DATA].append(bool(one.data and other.data))
    for stage in one.code.keys() & other.code.keys():
        ours, theirs = one.code[stage], other.code[stage]
        if ours != theirs and _naming_code(one, stage) == _naming_code(other, stage):
            changes[CODE].append(bool(ours and theirs))
    return {what: any(certain) for what, certain in changes.items()}


def lettered(values: Sequence[Hashable]) -> list[str | None]:
    """A, B, C and so on for the distinct values, in order of appearance. None stays None."""
    known = dict.fromkeys(value for value in values if value is not None)
    letters = {v: f"{chr(ord('A') + n % 26)}{n // 26 or ''}" for n, v in enumerate(known)}
    return [letters.get(value) for value in values]


def _naming_data(run: Run) -> Label:
    given = {key: value for key, value in run.settings.items() if value is not None}
    return {key: value for key, value in given.items() if key.startswith(DATA_SETTINGS)}


def _naming_code(run: Run, stage: str) -> Label:
    """The settings that decide which code a stage runs. A model's absent parts are among them."""
    owners = "model.", "callbacks.", f"stages.{stage}."
    return {
        key: value
        for key, value in run.settings.items()
        if key == "model.name"
        or (key.startswith(owners) and key.endswith("._target_"))
        or (key.startswith("model.") and value is None)
    }


def _with_switches(settings: Sequence[Mapping[str, Any]]) -> list[Label]:
    """A section that some row sets to null, as in `model.attention=null`, is True or False."""
    rows = [dict(row) for row in settings]
    for key in dict.fromkeys(key for row in rows for key in row if row[key] is None):
        present = [any(name.startswith(f"{key}.") for name in row) for row in rows]
        if any(present):
            for row, is_on in zip(rows, present, strict=True):
                if is_on or key in row:
                    row[key] = is_on
    return rows


@cache
def _keys_of_ablation(name: str | None) -> set[str]:
    file = files("vehreid.conf") / "ablation" / f"{name}.yaml"
    keys = set(flatten(yaml.safe_load(file.read_bytes()))) if file.is_file() else set()
    return (keys | {"stage"} if "defaults" in keys else keys) - {"ablation"}
