"""Where the true matches stand in a query's ranking, found without sorting the whole gallery."""

import numpy as np

from vehreid.retrieval.distances import Distances, Floats, Indices

# Distances that are equal on paper differ by rounding even in float64. They are still ties.
TIE_FACTOR, TIE_FLOOR = 1 + 1e-13, 1e-30


def impostors_ahead(
    distances: Distances, query: int, row: Floats, matches: Indices, junk: Indices
) -> Indices:
    """For each match, how many images of other vehicles are at least as near to the query."""
    values = row[matches]
    margin = distances.margin(query, values)
    lower, upper = values - margin, values + margin
    contending = row <= upper.max()
    contending[matches] = contending[junk] = False
    impostors = contending.nonzero()[0]
    impostor_values = row[impostors]
    ranked = np.sort(impostor_values)
    ahead, possibly_ahead = ranked.searchsorted(lower), ranked.searchsorted(upper, side="right")

    unsure = (ahead < possibly_ahead).nonzero()[0]
    if len(unsure):
        # Settle near-ties precisely. All other impostors are on a known side of these matches.
        doubtful = _covered(ahead[unsure], possibly_ahead[unsure])
        rivals = impostors[impostor_values.argsort()[doubtful]]
        precise = distances.refine(query, np.concatenate([matches[unsure], rivals]), row)
        limits = precise[: len(unsure)] * TIE_FACTOR + TIE_FLOOR
        rivals_ahead = np.sort(precise[len(unsure) :]).searchsorted(limits, side="right")
        ahead[unsure] += rivals_ahead - doubtful.searchsorted(ahead[unsure])
    return ahead


def _covered(starts: Indices, stops: Indices) -> Indices:
    """The integers that lie in any of these ranges, in order."""
    starts, stops = np.sort(starts), np.sort(stops)
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    lengths = stops - starts
    return np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
