"""Slow, literal scoring in float64, which shares no code with the product."""

import numpy as np


def unit(vectors):
    lengths = np.linalg.norm(np.asarray(vectors, float), axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def squared_distances(query, gallery):
    gallery = np.asarray(gallery, float)
    return np.array([((gallery - vector) ** 2).sum(axis=1) for vector in query])


def clusters(seed, images, vehicles, width=16, noise=1.0):
    """Unit float32 embeddings, vehicle ids and cameras."""
    random = np.random.default_rng(seed)
    ids = random.integers(vehicles, size=images)
    points = random.normal(size=(vehicles, width))[ids] + random.normal(0, noise, (images, width))
    return unit(points).astype(np.float32), ids, random.integers(3, size=images)


def brute_force(distances, match, junk):
    """The scores of a full matrix, or None if no query has a match."""
    scores = []
    for row, is_match, is_junk in zip(distances, match, junk, strict=True):
        row, is_match = row[~is_junk], is_match[~is_junk]
        if not is_match.any():
            continue
        hits = is_match[np.lexsort((is_match, row))]
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        before = np.concatenate([[1], precision[:-1]])
        ranks = np.flatnonzero(hits) + 1
        scores.append(
            {
                "mAP": precision[hits].mean(),
                "mAP_trapezoid": ((precision + before) / 2)[hits].mean(),
                "mINP": len(ranks) / ranks[-1],
                "cmc": np.arange(1, distances.shape[1] + 1) >= ranks[0],
            }
        )
    if not scores:
        return None
    means = {name: np.mean([query[name] for query in scores], axis=0) for name in scores[0]}
    return means | {"unmatched_queries": len(distances) - len(scores)}


def masks(query_ids, gallery_ids, query_cameras, gallery_cameras):
    match = query_ids[:, None] == gallery_ids
    return match, match & (query_cameras[:, None] == gallery_cameras)


def assert_same(scores, expected):
    for name, value in expected.items():
        np.testing.assert_allclose(getattr(scores, name), value, rtol=0, atol=1e-9, err_msg=name)


def dense_rerank(query, gallery, k1=20, k2=6, weight=0.3):
    """Zhong et al. 2017, with sets and full matrices."""
    points = np.concatenate([query, gallery])
    distance = squared_distances(points, points)
    distance /= distance.max(axis=1, keepdims=True)
    ranking = np.argsort(distance - np.eye(len(points)), kind="stable")

    def reciprocal(point, k):
        return {other for other in ranking[point, : k + 1] if point in ranking[other, : k + 1]}

    halves = [reciprocal(point, round(k1 / 2)) for point in range(len(points))]
    encoding = np.zeros_like(distance)
    for point in range(len(points)):
        own = reciprocal(point, k1)
        joining = [halves[m] for m in own if len(halves[m] & own) > 2 / 3 * len(halves[m])]
        members = list(own.union(*joining))
        encoding[point, members] = np.exp(-distance[point, members])
    encoding /= encoding.sum(axis=1, keepdims=True)
    encoding = encoding[ranking[:, :k2]].mean(axis=1)

    others = encoding[len(query) :]
    jaccard = [
        1 - np.minimum(own, others).sum(axis=1) / np.maximum(own, others).sum(axis=1)
        for own in encoding[: len(query)]
    ]
    return (1 - weight) * np.array(jaccard) + weight * distance[: len(query), len(query) :]


def standardised(vectors, cameras, asked=None):
    """Each by its camera's images, mixed with all the images at a total weight of 16."""
    result = []
    for vector, camera in zip(vectors, asked or cameras, strict=True):
        own = np.array([camera not in (None, "") and other == camera for other in cameras])
        weights = own + 16 / len(vectors)
        mean = np.average(vectors, axis=0, weights=weights)
        variance = np.average((vectors - mean) ** 2, axis=0, weights=weights)
        result.append((vector - mean) / np.sqrt(variance + 0.1 * vectors.var(axis=0).mean()))
    return unit(np.array(result))
