"""Scores apart for the queries whose model line the training split shows, and for the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vehreid.data.records import Dataset
from vehreid.scoring.metrics import Scores
from vehreid.scoring.protocols import Trial


def by_model_line(dataset: Dataset, trials: Sequence[Trial], scores: Scores) -> dict[str, Scores]:
    """The "seen" and the "unseen" queries' share of the scores, or nothing if none is unseen."""
    trained, lines = np.unique(dataset.train.model), dataset.query.model
    if not len(trained) or "" in trained:  # a training vehicle with no label may be of any line
        return {}
    seen, parts = np.isin(lines, trained), {}
    for name, chosen in {"seen": seen, "unseen": ~seen & (lines != "")}.items():
        draws = tuple(
            draw[(chosen if trial.query_rows is None else chosen[trial.query_rows])[draw["row"]]]
            for trial, draw in zip(trials, scores.draws, strict=True)
        )
        if all(map(len, draws)):
            parts[name] = replace(scores, draws=draws)
    return parts if "unseen" in parts else {}
