"""`vehreid.evaluate`: score embeddings from any source."""

from typing import Any

import numpy as np

from vehreid.errors import InputError
from vehreid.scoring.distances import Floats, normalize_in_place
from vehreid.scoring.inputs import as_embeddings, as_names
from vehreid.scoring.labels import Labels, encode
from vehreid.scoring.metrics import Scores
from vehreid.scoring.protocols import Trial
from vehreid.scoring.rerank_settings import Reranking
from vehreid.scoring.scoring import Scorer
from vehreid.scoring.standardising import standardise_together
from vehreid.viewpoints import UNKNOWN

METRICS = ("cosine", "euclidean")
_MAYBE_EQUAL_BY_CHANCE = 64  # values; two larger sets of embeddings that are equal are one set


def evaluate(
    query: Any,
    gallery: Any,
    query_ids: Any,
    gallery_ids: Any,
    query_cameras: Any = None,
    gallery_cameras: Any = None,
    metric: str = "cosine",
    rerank: bool = False,
    camera_standardising: bool = False,
) -> Scores:
    """Rank the whole gallery for each query, and score the rankings.

    Embeddings are (images, dimensions) arrays, lists or tensors; ids and cameras are one label
    of any kind per image. Gallery images with both the query's id and its camera are ignored.
    If the queries are the gallery, each image ignores itself.
    Queries with no possible match are counted in `unmatched_queries` and not scored.
    """
    if metric not in METRICS:
        raise InputError(f"Unknown metric {metric!r}. Use one of: {', '.join(METRICS)}.")
    if (query_cameras is None) != (gallery_cameras is None):
        raise InputError("Give both query_cameras and gallery_cameras, or neither.")
    query_ids, query_cameras = _ids_and_cameras(query_ids, query_cameras, "query")
    gallery_ids, gallery_cameras = _ids_and_cameras(gallery_ids, gallery_cameras, "gallery")
    is_one_set = query is gallery
    query, gallery = as_embeddings(query, gallery, len(query_ids), len(gallery_ids))
    is_one_set |= query.size > _MAYBE_EQUAL_BY_CHANCE and np.array_equal(query, gallery)
    images = np.arange(len(query) + len(gallery))
    if camera_standardising:
        if metric == "cosine":  # to which a vector's length means nothing
            query, gallery = normalize_in_place(query.copy()), normalize_in_place(gallery.copy())
        query, gallery = standardise_together(
            query, gallery, query_cameras, gallery_cameras, np.full(len(query), is_one_set)
        )
    if metric == "cosine":
        query, gallery = _point_zeros_away(query, gallery)
    labels = Labels.from_columns(
        encode(query_ids + gallery_ids),
        camera=encode(query_cameras + gallery_cameras),
        image=images % len(query) if is_one_set else images,
    )
    scorer = Scorer(normalize=metric == "cosine", reranking=Reranking() if rerank else None)
    return scorer.score(query, gallery, [Trial(labels[: len(query)], labels[len(query) :])])


def _ids_and_cameras(ids: Any, cameras: Any, side: str) -> tuple[list[Any], list[Any]]:
    ids = as_names(ids, f"{side}_ids")
    if len(missing := np.flatnonzero(encode(ids) == UNKNOWN)):
        raise InputError(f"{side}_ids has no id in row {missing[0]}.")
    cameras = [None] * len(ids) if cameras is None else as_names(cameras, f"{side}_cameras")
    if len(cameras) != len(ids):
        raise InputError(f"There are {len(ids)} {side}_ids, but {len(cameras)} {side}_cameras.")
    return ids, cameras


def _point_zeros_away(query: Floats, gallery: Floats) -> tuple[Floats, Floats]:
    """Give zero vectors an axis of their own, so that their cosine with any other is zero."""
    if all(vectors[:, :64].any(axis=1).all() for vectors in (query, gallery)):
        return query, gallery  # as is usual, and seen without reading them whole
    zero_query, zero_gallery = ~query.any(axis=1), ~gallery.any(axis=1)
    if not (zero_query.any() or zero_gallery.any()):
        return query, gallery
    return (
        np.column_stack([query, zero_query, np.zeros_like(zero_query)]),
        np.column_stack([gallery, np.zeros_like(zero_gallery), zero_gallery]),
    )
