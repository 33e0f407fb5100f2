"""Each query's ranking as scoring sees it, found a block of queries at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehreid.scoring.distances import Distances, Floats, Indices, spans
from vehreid.scoring.labels import Truth
from vehreid.scoring.protocols import Trial
from vehreid.scoring.ranking import impostors_ahead


class Ranked(NamedTuple):
    """Some of one query's gallery rows, from nearest to farthest."""

    query: int
    ranks: Indices  # from 1; junk takes none
    columns: Indices
    values: Floats  # of the `Distances`
    is_match: NDArray[np.bool_]


def top_ranks(distances: Distances, trial: Trial, top: int) -> Iterator[Ranked]:
    """The first `top` ranks of each query, and all its matches beyond them."""
    truth = Truth(trial.query, trial.gallery)
    for block in distances.blocks():
        for query in spans(block, 1):
            own, row = truth.pairs(query), distances.matrix(query)[0]
            matches = own.column[own.is_match]
            impostors = _nearest_impostors(distances, query.start, row, own.column, top)
            columns = np.concatenate([matches, impostors])
            if not len(columns):
                continue
            values = distances.refine(np.full(len(columns), query.start), columns, row[columns])

            # The matches stand where scoring puts them, and the impostors fill the other ranks.
            ranks = np.empty_like(columns)
            of_matches, of_impostors = np.split(values, [len(matches)])
            ahead = impostors_ahead(distances, query, own) if len(matches) else matches
            order = np.lexsort((of_matches, ahead))
            ranks[order] = ahead[order] + np.arange(1, len(matches) + 1)
            free = np.setdiff1d(np.arange(1, len(columns) + 1), ranks[order])
            ranks[len(matches) + np.argsort(of_impostors, kind="stable")] = free[: len(impostors)]

            is_match, order = np.arange(len(columns)) < len(matches), np.argsort(ranks)
            kept = order[(is_match | (ranks <= top))[order]]
            yield Ranked(query.start, ranks[kept], columns[kept], values[kept], is_match[kept])


def _nearest_impostors(
    distances: Distances, query: int, row: Floats, own: Indices, count: int
) -> Indices:
    """At least `count` if there are so many, with any that rounding may have pushed out."""
    impostors = np.delete(np.arange(len(row)), own)
    if len(impostors) <= count:
        return impostors
    last = np.partition(row[impostors], count - 1)[[count - 1]]
    return impostors[row[impostors] <= last + distances.margin(np.array([query]), last)]
