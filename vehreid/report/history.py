"""Reading a job's history.csv."""

import csv
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Curves = dict[str, dict[int, float]]  # by column, then by epoch

# 0.2.0 did not list a stage's losses. Of the means that it logged, these were not losses.
_NO_LOSSES = ("_accuracy", "attended_cells")


def read_history(file: Path) -> dict[str, Curves]:
    """Each stage's curves."""
    history: dict[str, Curves] = defaultdict(lambda: defaultdict(dict))
    with file.open(encoding="utf-8", newline="") as text:
        for row in csv.DictReader(text):
            curves, epoch = history[row.pop("stage")], int(row.pop("epoch"))
            for column, cell in row.items():
                if cell and math.isfinite(value := float(cell)):
                    curves[column][epoch] = value
    return history


def loss_names(stage: Mapping[str, Any], curves: Curves) -> set[str]:
    """Without their "train_". `stage` is the stage's entry in metrics.json."""
    columns = stage.get("losses", [name for name in curves if not name.endswith(_NO_LOSSES)])
    return {column.removeprefix("train_") for column in columns}
