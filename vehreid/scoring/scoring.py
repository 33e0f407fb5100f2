"""From embeddings and a protocol's trials to scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vehreid.scoring.backend import in_threads
from vehreid.scoring.distances import Distances, EmbeddingDistances, Floats, spans
from vehreid.scoring.expansion import expand_queries
from vehreid.scoring.labels import Truth
from vehreid.scoring.metrics import Scores, score_queries
from vehreid.scoring.protocols import Trial
from vehreid.scoring.ranking import impostors_ahead
from vehreid.scoring.rerank import RerankedDistances
from vehreid.scoring.rerank_settings import Reranking
from vehreid.scoring.spatio_temporal import FusedDistances, Fusion
from vehreid.scoring.tracks import NearestInTrack

TrackPooling = Literal["nearest", "mean"]
QUERIES_AT_ONCE = 128
RANKED_AT_ONCE = 2**18  # distances; the arrays made from them stay in the CPU's cache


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
        draws = tuple(_score(self.distances(query, gallery, trial), trial) for trial in trials)
        unmatched = (len(trial.query) - len(d) for trial, d in zip(trials, draws, strict=True))
        return Scores(draws, max(unmatched), gallery_size=len(trials[0].gallery))

    def distances(self, query: Floats, gallery: Floats, trial: Trial) -> Distances:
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
    truth = Truth(trial.query, trial.gallery)
    images = trial.tracks.images if trial.tracks else trial.gallery

    def score(queries: slice) -> NDArray[np.void]:
        own = truth.pairs(queries)
        parts = spans(queries, RANKED_AT_ONCE // len(images))
        ahead = np.concatenate([impostors_ahead(distances, part, own.of(part)) for part in parts])
        views = trial.gallery.viewpoint[own.column[own.is_match]]
        return score_queries(own.query[own.is_match], ahead, views, trial.query)

    scored = []
    for block in distances.blocks():
        scored += in_threads(score, spans(block, QUERIES_AT_ONCE))
    return np.concatenate(scored)
