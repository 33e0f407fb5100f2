"""Scores for a dataset's embeddings: from record tables to `vehreid.scoring` and back."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from vehreid.config import Config, optional
from vehreid.data.records import Dataset, Records, Roads
from vehreid.errors import InputError
from vehreid.fingerprint import incidental
from vehreid.inference.model_lines import by_model_line
from vehreid.scoring.distances import Floats
from vehreid.scoring.inputs import as_embeddings
from vehreid.scoring.labels import Labels, encode
from vehreid.scoring.metrics import Scores
from vehreid.scoring.protocols import Protocol, Trial, plan_trials
from vehreid.scoring.rerank_settings import Reranking
from vehreid.scoring.scoring import Scorer, TrackPooling
from vehreid.scoring.spatio_temporal import Fusion
from vehreid.scoring.standardising import standardise_together
from vehreid.viewpoints import UNKNOWN

CMC_LENGTH = 50
SPLIT_NAMES = {"test": "test", "val": "validation"}
POST_PROCESSING_STEPS = (
    "mirror",
    "camera_standardising",
    "query_expansion",
    "rerank",
    "spatio_temporal",
)


class EvaluationConfig(Config):
    protocol: Protocol | None = None  # the dataset's own
    track_pooling: TrackPooling = "nearest"
    bootstrap: NonNegativeInt = 1000  # resamples behind the intervals; 0 for none
    seed: NonNegativeInt = 0  # of the bootstrap and of VehicleID's draws

    mirror: bool = False
    camera_standardising: bool = optional(False)
    query_expansion: bool = False
    query_expansion_neighbours: PositiveInt = 5
    rerank: bool = False
    rerank_k1: PositiveInt = Reranking.k1
    rerank_k2: PositiveInt = Reranking.k2
    rerank_lambda: float = Field(default=Reranking.original_weight, ge=0, le=1)
    spatio_temporal: bool = False
    spatio_temporal_weight: NonNegativeFloat = 0.25

    def protocol_for(self, dataset: Dataset) -> str:
        return self.protocol or dataset.protocol

    @incidental  # no training uses it
    def intervals(self, scores: Scores) -> dict[str, list[float] | None] | None:
        return scores.intervals(self.bootstrap, self.seed) if self.bootstrap else None


def held_out_splits(dataset: Dataset) -> dict[str, tuple[Records, Records]]:
    """The queries and the gallery of "test" and of "val", where the dataset has them."""
    splits = {} if dataset.lacks_test_set else {"test": (dataset.query, dataset.gallery)}
    return splits | {"val": (dataset.val, dataset.val)} if len(dataset.val) else splits


def split_trials(dataset: Dataset, split: str, config: EvaluationConfig) -> list[Trial]:
    """What is ranked against what in one of the `held_out_splits`, and what counts as a match."""
    labels = retrieval_labels(*held_out_splits(dataset)[split], dataset.roads)
    return plan_trials(config.protocol_for(dataset), *labels, config.seed)


def score_split(
    dataset: Dataset, split: str, query: Floats, gallery: Floats, config: EvaluationConfig
) -> Scores:
    """The plain scores of one of the `held_out_splits`. `require_scorable` checks it beforehand."""
    embeddings = as_embeddings(query, gallery, *map(len, held_out_splits(dataset)[split]))
    return Scorer(config.track_pooling).score(*embeddings, split_trials(dataset, split, config))


def score_embeddings(
    query: Floats, gallery: Floats, query_records: Records, gallery_records: Records, protocol: str
) -> Scores:
    """The plain scores, by Euclidean distance."""
    embeddings = as_embeddings(query, gallery, len(query_records), len(gallery_records))
    trials = plan_trials(protocol, *retrieval_labels(query_records, gallery_records))
    return Scorer().score(*embeddings, trials)


def score_dataset(
    dataset: Dataset,
    query: Floats,
    gallery: Floats,
    config: EvaluationConfig,
    mirrored: tuple[Floats, Floats] | None = None,
) -> dict[str, Any]:
    """The test split's full result, ready for JSON. The plain scores are at the top level."""
    sizes = len(dataset.query), len(dataset.gallery)
    embeddings = as_embeddings(query, gallery, *sizes)
    if config.mirror != (mirrored is not None):
        raise InputError("Mirror-averaged embeddings are needed exactly when `mirror` is set.")
    protocol = config.protocol_for(dataset)
    labels = retrieval_labels(dataset.query, dataset.gallery, dataset.roads)
    trials = plan_trials(protocol, *labels, config.seed)
    post_processor = post_processing_scorer(dataset, config)
    plain = Scorer(config.track_pooling)

    scores = plain.score(*embeddings, trials)
    result = {
        **scores.summary(),
        "protocol": protocol,
        "distance": "euclidean",
        "cmc": scores.cmc[:CMC_LENGTH].tolist(),
        "scored_queries": scores.scored_queries,
        "unmatched_queries": scores.unmatched_queries,
        "gallery_size": scores.gallery_size,
        "intervals": config.intervals(scores),
        "by_viewpoint_pair": scores.by_viewpoint_pair(),
        "by_vehicle": {"plain": scores.by_vehicle()},
    }
    for name, part in by_model_line(dataset, trials, scores).items():
        result.setdefault("model_lines", {})[name] = part.summary() | {
            "scored_queries": part.scored_queries,
            "intervals": config.intervals(part),
        }
    if len(trials) > 1:
        result |= {"draws": len(trials), "deviation": scores.deviation()}
    if protocol == "image_to_track":
        result["track_pooling"] = config.track_pooling
    elif protocol == "image_to_image" and (track_trials := _scorable_track_trials(*labels)):
        track_scores = plain.score(*embeddings, track_trials)
        result["image_to_track"] = {**track_scores.summary(), "track_pooling": config.track_pooling}
    if steps := [step for step in POST_PROCESSING_STEPS if getattr(config, step)]:
        if mirrored is not None:
            embeddings = as_embeddings(*mirrored, *sizes)
        embeddings = as_ranked(dataset, config, *embeddings)
        processed = post_processor.score(*embeddings, trials)
        result["post_processed"] = {**processed.summary(), "steps": steps}
        result["by_vehicle"]["post_processed"] = processed.by_vehicle()
    return result


def evaluate_model(
    embed: Callable[..., Floats],
    dataset: Dataset,
    config: EvaluationConfig,
    save: Callable[[Dataset, EvaluationConfig, Floats, Floats], None] | None = None,
) -> dict[str, Any]:
    """`score_dataset` for a model's `embed`, which sees each file once.

    `save` gets the embeddings of the queries and of the gallery, mirror-averaged if that is set.
    """
    paths = np.concatenate([dataset.query.path, dataset.gallery.path])
    files, rows = np.unique(paths, return_inverse=True)

    def embedded(mirror: bool) -> tuple[Floats, Floats]:
        vectors = embed(files.tolist(), mirror=mirror)
        return vectors[rows[: len(dataset.query)]], vectors[rows[len(dataset.query) :]]

    plain, mirrored = embedded(False), embedded(True) if config.mirror else None
    scores = score_dataset(dataset, *plain, config, mirrored)
    if save:
        save(dataset, config, *(mirrored or plain))
    del scores["by_vehicle"]
    return scores


def require_scorable(dataset: Dataset, config: EvaluationConfig) -> None:
    """Raise now, from the labels alone, what scoring would raise after training."""
    for split in held_out_splits(dataset):
        try:
            for trial in split_trials(dataset, split, config):
                trial.require_a_match()
        except InputError as error:
            raise InputError(f"The {SPLIT_NAMES[split]} split cannot be scored. {error}") from None
    post_processing_scorer(dataset, config)


def count_unmatched(query_records: Records, gallery_records: Records, protocol: str) -> int:
    """How many queries have no possible match."""
    trials = plan_trials(protocol, *retrieval_labels(query_records, gallery_records))
    return max(trial.count_unmatched() for trial in trials)


def retrieval_labels(
    query: Records, gallery: Records, roads: Roads | None = None
) -> tuple[Labels, Labels]:
    def column(name: str) -> list[Any]:
        return getattr(query, name).tolist() + getattr(gallery, name).tolist()

    places = {camera: place for place, camera in enumerate(roads.cameras if roads else ())}
    labels = Labels.from_columns(
        vehicle=encode(column("vehicle")),
        camera=encode(column("camera")),
        image=encode(query.photos() + gallery.photos()),
        track=encode(column("track")),
        burst=np.concatenate([query.burst, gallery.burst]),
        viewpoint=np.concatenate([query.viewpoint, gallery.viewpoint]),
        place=np.array([places.get(camera, UNKNOWN) for camera in column("camera")]),
        time=np.concatenate([query.time, gallery.time]),
    )
    if len(unnamed := np.flatnonzero(labels.vehicle == UNKNOWN)):
        raise InputError(f"{column('path')[unnamed[0]]} has no vehicle id.")
    return labels[: len(query)], labels[len(query) :]


def _scorable_track_trials(query: Labels, gallery: Labels) -> list[Trial]:
    if (gallery.track == UNKNOWN).all():
        return []
    trials = plan_trials("image_to_track", query, gallery)
    return [trial for trial in trials if trial.count_unmatched() < len(query)]


def as_ranked(
    dataset: Dataset, config: EvaluationConfig, query: Floats, gallery: Floats
) -> tuple[Floats, Floats]:
    """The test embeddings as the `post_processing_scorer` is to get them."""
    if not config.camera_standardising:
        return query, gallery
    cameras = dataset.query.camera.tolist(), dataset.gallery.camera.tolist()
    photos = set(dataset.gallery.photos())
    is_in_gallery = np.array([photo in photos for photo in dataset.query.photos()])
    return standardise_together(query, gallery, *cameras, is_in_gallery)


def post_processing_scorer(dataset: Dataset, config: EvaluationConfig) -> Scorer:
    reranking = Reranking(config.rerank_k1, config.rerank_k2, config.rerank_lambda)
    return Scorer(
        track_pooling=config.track_pooling,
        expansion_neighbours=config.query_expansion_neighbours if config.query_expansion else 0,
        reranking=reranking if config.rerank else None,
        fusion=_fusion(dataset, config.spatio_temporal_weight) if config.spatio_temporal else None,
    )


def _fusion(dataset: Dataset, weight: float) -> Fusion:
    roads, need = dataset.roads, "Spatio-temporal fusion needs"
    if roads is None or not np.isfinite(roads.distances).all():
        raise InputError(f"{need} road distances between all cameras, which {dataset.name} lacks.")
    for records in (dataset.query, dataset.gallery):
        for label, missing in {
            "a time": np.isnan(records.time),
            "a camera with road distances": ~np.isin(records.camera, roads.cameras),
        }.items():
            if missing.any():
                example = records.path[missing.argmax()]
                raise InputError(f"{need} {label} for every test image, and {example} has none.")
    return Fusion(roads.distances, weight)
