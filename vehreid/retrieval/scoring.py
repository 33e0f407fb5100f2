"""From embeddings and a protocol's trials to scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vehreid.retrieval.distances import Distances, EmbeddingDistances, Floats, Indices
from vehreid.retrieval.expansion import expand_queries
from vehreid.retrieval.labels import matches_and_junk
from vehreid.retrieval.metrics import Scores, score_queries
from vehreid.retrieval.protocols import Trial
from vehreid.retrieval.ranking import impostors_ahead
from vehreid.retrieval.rerank import RerankedDistances, Reranking
from vehreid.retrieval.spatio_temporal import FusedDistances, Fusion
from vehreid.retrieval.tracks import NearestInTrack

TrackPooling = Literal["nearest", "mean"]
QUERIES_SCORED_AT_ONCE = 256


@dataclass(frozen=True)
class Scorer:
    """How embeddings become distances. The steps run in the order of the fields."""

    track_pooling: TrackPooling = "nearest"
    expansion_neighbours: int = 0
    normalize: bool = False
    reranking: Reranking | None = None
    fusion: Fusion | None = None

    def score(self, query: Floats, gallery: Floats, trials: Sequence[Trial]) -> Scores:
        for trial in trials:
            trial.require_a_match()
        draws = tuple(_score(self._distances(query, gallery, trial), trial) for trial in trials)
        unmatched = (len(trial.query) - len(d) for trial, d in zip(trials, draws, strict=True))
        return Scores(draws, max(unmatched), gallery_size=len(trials[0].gallery))

    def _distances(self, query: Floats, gallery: Floats, trial: Trial) -> Distances:
        if trial.query_rows is not None:
            query, gallery = query[trial.query_rows], gallery[trial.gallery_rows]
        tracks = trial.tracks
        if tracks and self.track_pooling == "mean":
            gallery, tracks = tracks.mean_embeddings(gallery), None
        if self.expansion_neighbours:
            query = expand_queries(query, gallery, self.expansion_neighbours)
        original = EmbeddingDistances(query, gallery, self.normalize)
        distances: Distances = original
        if self.reranking:
            distances = RerankedDistances(original, self.reranking)
        if self.fusion:
            columns = tracks.images if tracks else trial.gallery
            distances = FusedDistances(distances, trial.query, columns, self.fusion)
        return NearestInTrack(distances, tracks) if tracks else distances


def _score(distances: Distances, trial: Trial) -> NDArray[np.void]:
    ranked = _rank_matches(distances, trial)
    parts = []
    while batch := list(islice(ranked, QUERIES_SCORED_AT_ONCE)):
        rows, ahead, match_views = zip(*batch, strict=True)
        query = trial.query[np.array(rows)]
        parts.append(score_queries(ahead, match_views, query.vehicle, query.viewpoint))
    return np.concatenate(parts)


def _rank_matches(distances: Distances, trial: Trial) -> Iterator[tuple[int, Indices, Indices]]:
    """For each query with a match: its row, the impostors ahead of each match, and their views."""
    truths = matches_and_junk(trial.query, trial.gallery)
    for query, (row, (matches, junk)) in enumerate(zip(distances.rows(), truths, strict=True)):
        if len(matches):
            ahead = impostors_ahead(distances, query, row, matches, junk)
            yield query, ahead, trial.gallery.viewpoint[matches]
