"""Retrieval scores, as fractions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vehreid.fingerprint import incidental
from vehreid.scoring.distances import CHUNK_SIZE, Floats, Indices, spans
from vehreid.scoring.labels import Labels
from vehreid.viewpoints import FACES_SHARED, UNKNOWN, VIEWPOINTS

VIEWS = len(VIEWPOINTS)
CMC_RANKS = {"rank1": 1, "rank5": 5, "rank20": 20}

# One query's results. A viewpoint score is NaN where the query has no match of that kind.
QUERY_SCORES = np.dtype(
    [
        ("row", np.intp),  # among the trial's queries
        ("vehicle", np.intp),
        ("viewpoint", np.intp),
        ("first_rank", np.intp),
        ("mAP", float),
        ("mAP_trapezoid", float),
        ("mINP", float),
        ("cross_view_mAP", float),
        ("by_match_viewpoint", float, VIEWS),
    ]
)


def score_queries(
    query: Indices, impostors: Indices, match_view: Indices, queries: Labels
) -> NDArray[np.void]:
    """Score the queries that have a match.

    Each match comes with its query's row, the number of impostors ahead of it, and its viewpoint.
    """
    rows, query, sizes = np.unique(query, return_inverse=True, return_counts=True)
    count, views = len(rows), queries.viewpoint[rows]
    order = np.argsort(query * (impostors.max(initial=0) + 1) + impostors)
    impostors, match_view = impostors[order], match_view[order]

    def average_precision(counted: NDArray[np.bool_]) -> Floats:
        """Matches that are not counted are junk."""
        hits = _number_within(query[counted])
        return _mean_by(query[counted], hits / (hits + impostors[counted]), count)

    hits = _number_within(query)
    ranks = hits + impostors
    precision_before = np.where(ranks > 1, (hits - 1) / np.maximum(ranks - 1, 1), 1)
    views_known = (views[query] != UNKNOWN) & (match_view != UNKNOWN)
    share_a_face = FACES_SHARED.any(axis=-1)[views[query], match_view]

    scores = np.empty(count, dtype=QUERY_SCORES)
    scores["row"], scores["vehicle"], scores["viewpoint"] = rows, queries.vehicle[rows], views
    scores["first_rank"] = ranks[hits == 1]
    scores["mAP"] = _mean_by(query, hits / ranks, count)
    scores["mAP_trapezoid"] = (scores["mAP"] + _mean_by(query, precision_before, count)) / 2
    scores["mINP"] = sizes / ranks[sizes.cumsum() - 1]
    scores["cross_view_mAP"] = average_precision(views_known & ~share_a_face)
    for view in range(VIEWS):
        scores["by_match_viewpoint"][:, view] = average_precision(match_view == view)
    return scores


def _number_within(groups: Indices) -> Indices:
    """1, 2, 3... within each run of a sorted array."""
    sizes = np.bincount(groups)
    return np.arange(1, len(groups) + 1) - (sizes.cumsum() - sizes)[groups]


def _mean_by(groups: Indices, values: Floats, count: int) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, values, count) / np.bincount(groups, minlength=count)


def _mean_of_known(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _summary_columns(queries: NDArray[np.void]) -> dict[str, Floats]:
    return {
        **{name: queries[name] for name in ("mAP", "mAP_trapezoid")},
        **{name: (queries["first_rank"] <= rank) * 1.0 for name, rank in CMC_RANKS.items()},
        **{name: queries[name] for name in ("mINP", "cross_view_mAP")},
    }


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Means over the queries that have a match, and then over the protocol's draws."""

    draws: tuple[NDArray[np.void], ...]  # of QUERY_SCORES
    unmatched_queries: int  # in the draw that has most
    gallery_size: int

    @incidental  # no training uses it
    def __repr__(self) -> str:
        known = {name: value for name, value in self.summary().items() if value is not None}
        return f"Scores({', '.join(f'{name}={value:.4f}' for name, value in known.items())})"

    @property
    def scored_queries(self) -> int:
        return min(len(draw) for draw in self.draws)

    @property
    def mAP(self) -> float:
        return self._mean("mAP")

    @property
    def mAP_trapezoid(self) -> float:
        return self._mean("mAP_trapezoid")

    @property
    def mINP(self) -> float:
        return self._mean("mINP")

    @property
    def cross_view_mAP(self) -> float | None:
        return self.summary()["cross_view_mAP"]

    @property
    def cmc(self) -> Floats:
        """`cmc[k]` is the share of queries with a match among their first k + 1 results."""
        curves = [
            np.bincount(draw["first_rank"] - 1, minlength=self.gallery_size).cumsum() / len(draw)
            for draw in self.draws
        ]
        return np.mean(curves, axis=0)

    def summary(self) -> dict[str, float | None]:
        return {name: _mean_of_known(values) for name, values in self._by_draw().items()}

    def deviation(self) -> dict[str, float | None]:
        """The standard deviation of each score over the draws."""
        return {
            name: None if np.isnan(values).all() else float(np.nanstd(values))
            for name, values in self._by_draw().items()
        }

    def by_viewpoint_pair(self) -> dict[str, dict[str, float | None]] | None:
        """mAP by the query's viewpoint and then the match's, with all other matches as junk."""
        queries = np.concatenate(self.draws)
        table = {}
        for view, name in enumerate(VIEWPOINTS):
            columns = queries["by_match_viewpoint"][queries["viewpoint"] == view].T
            table[name] = dict(zip(VIEWPOINTS, map(_mean_of_known, columns), strict=True))
        return table if any(any(row.values()) for row in table.values()) else None

    def by_vehicle(self) -> dict[str, list[list[float]]]:
        """For each score: every vehicle's sum over its queries, and how many those are."""
        queries = np.concatenate(self.draws)
        _, vehicle = np.unique(queries["vehicle"], return_inverse=True)
        return {
            name: [np.bincount(vehicle, x).tolist() for x in (np.nan_to_num(c), ~np.isnan(c))]
            for name, c in _summary_columns(queries).items()
        }

    @incidental  # no training uses it
    def intervals(self, resamples: int = 1000, seed: int = 0) -> dict[str, list[float] | None]:
        """95% bootstrap intervals. Whole vehicles are drawn, since their queries are alike."""
        columns = self.by_vehicle()
        totals, counts = np.array(list(columns.values())).swapaxes(0, 1)  # (score, vehicle)
        vehicles = totals.shape[1]
        random = np.random.default_rng(seed)
        means = np.empty((len(columns), resamples))
        for samples in spans(resamples, CHUNK_SIZE // vehicles):
            drawn = random.integers(vehicles, size=(samples.stop - samples.start, vehicles))
            weights = np.array([np.bincount(row, minlength=vehicles) for row in drawn], float).T
            with np.errstate(invalid="ignore"):
                means[:, samples] = (totals @ weights) / (counts @ weights)
        return {
            name: None if np.isnan(row).all() else np.nanquantile(row, [0.025, 0.975]).tolist()
            for name, row in zip(columns, means, strict=True)
        }

    def _mean(self, name: str) -> float:
        return float(self._by_draw()[name].mean())

    def _by_draw(self) -> dict[str, Floats]:
        draws = [_summary_columns(draw) for draw in self.draws]
        return {
            name: np.array([_mean_of_known(draw[name]) for draw in draws], dtype=float)
            for name in draws[0]
        }
