"""The files that `vehreid evaluate` can write: the embeddings, and each query's ranking."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vehreid import files
from vehreid.data.records import Dataset, Records
from vehreid.inference.evaluation import (
    EvaluationConfig,
    as_ranked,
    post_processing_scorer,
    split_trials,
)
from vehreid.report.formats import spreadsheet_cell
from vehreid.scoring.distances import Floats
from vehreid.scoring.top_ranks import top_ranks

_LABELS = ("path", "vehicle_id", "camera", "track")
_HEADER = ("draw", *(f"query_{name}" for name in _LABELS), "rank", *_LABELS, "distance", "correct")


@dataclass(frozen=True)
class EvaluationFiles:
    embeddings: Path | None
    rankings: Path | None
    top: int  # ranks of each query

    def require_writable(self) -> None:
        for path, suffix in ((self.embeddings, ".npz"), (self.rankings, ".csv")):
            if path:
                files.require_new(path, suffix)

    def write(
        self, dataset: Dataset, config: EvaluationConfig, query: Floats, gallery: Floats
    ) -> None:
        if self.embeddings:
            arrays = _arrays("query", query, dataset.query)
            arrays |= _arrays("gallery", gallery, dataset.gallery)
            with files.replacing(self.embeddings) as partial, partial.open("wb") as file:
                np.savez(file, **arrays)
        if self.rankings:
            with (
                files.replacing(self.rankings) as partial,
                partial.open("w", encoding="utf-8", newline="") as text,
            ):
                table = csv.writer(text)
                table.writerow(_HEADER)
                table.writerows(_ranking_rows(dataset, config, query, gallery, self.top))


def _arrays(side: str, embeddings: Floats, records: Records) -> dict[str, Any]:
    """Named like the arguments of `vehreid.evaluate`."""
    labels = {"ids": "vehicle", "cameras": "camera", "tracks": "track", "paths": "path"}
    return {side: embeddings} | {f"{side}_{k}": getattr(records, v) for k, v in labels.items()}


def _ranking_rows(
    dataset: Dataset, config: EvaluationConfig, query: Floats, gallery: Floats, top: int
) -> Iterator[tuple[Any, ...]]:
    scorer = post_processing_scorer(dataset, config)
    query, gallery = as_ranked(dataset, config, query, gallery)
    is_squared = not (scorer.reranking or scorer.fusion)
    queries, images = _cells(dataset.query), _cells(dataset.gallery)
    for draw, trial in enumerate(split_trials(dataset, "test", config), start=1):
        query_rows = np.arange(len(queries)) if trial.query_rows is None else trial.query_rows
        rows = np.arange(len(images)) if trial.gallery_rows is None else trial.gallery_rows
        if trial.tracks:  # a track goes by its first image
            rows = np.unique(trial.tracks.of_image, return_index=True)[1]
        for ranked in top_ranks(scorer.distances(query, gallery, trial), trial, top):
            values = np.sqrt(ranked.values) if is_squared else ranked.values
            columns = ranked.ranks, rows[ranked.columns], values, ranked.is_match
            own = queries[query_rows[ranked.query]]
            for rank, row, value, correct in zip(*(c.tolist() for c in columns), strict=True):
                yield draw, *own, rank, *images[row], round(value, 7), int(correct)


def _cells(records: Records) -> list[tuple[str, ...]]:
    columns = records.path, records.vehicle, records.camera, records.track
    return list(zip(*(map(spreadsheet_cell, column.tolist()) for column in columns), strict=True))
