"""Where the true matches stand in a query's ranking, found without sorting the whole gallery."""

import numpy as np
from numpy.typing import NDArray

from vehreid.retrieval.distances import Distances, Floats, Indices

# Distances that are equal on paper differ by rounding even in float64. They are still ties.
TIE_SHARE, TIE_FLOOR = 1e-13, 1e-30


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
        rivals = impostors[_find(ranked[doubtful], impostor_values)]
        precise = distances.refine(query, np.concatenate([matches[unsure], rivals]), row)
        of_matches, of_rivals = precise[: len(unsure)], precise[len(unsure) :]
        limits = of_matches + np.abs(of_matches) * TIE_SHARE + TIE_FLOOR
        rivals_ahead = np.sort(of_rivals).searchsorted(limits, side="right")
        ahead[unsure] += rivals_ahead - doubtful.searchsorted(ahead[unsure])
    return ahead


def _covered(starts: Indices, stops: Indices) -> Indices:
    """The integers that lie in any of these ranges, in order."""
    starts, stops = np.sort(starts), np.sort(stops)
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    lengths = stops - starts
    return np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())


def _find(wanted: Floats, values: Floats) -> Indices:
    """Where a few sorted values occur among many. It is `np.isin`, behind a quick hash filter."""

    def hashes(floats: Floats) -> NDArray[np.uint16]:
        return (floats.astype(np.float32) + 0).view(np.uint32).astype(np.uint16)  # -0 + 0 is 0

    table = np.zeros(2**16, dtype=bool)
    table[hashes(wanted)] = True
    candidates = table.take(hashes(values)).nonzero()[0]
    found = values[candidates]
    return candidates[wanted.take(wanted.searchsorted(found), mode="clip") == found]
