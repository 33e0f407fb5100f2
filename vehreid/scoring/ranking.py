"""Where the true matches stand in a query's ranking, found without sorting the whole gallery."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vehreid.scoring.distances import Distances, Floats, Indices, ranges
from vehreid.scoring.labels import Pairs

# Distances that are equal on paper differ by rounding even in float64. They are still ties.
TIE_SHARE, TIE_FLOOR = 1e-13, 1e-30


def impostors_ahead(distances: Distances, queries: slice, own: Pairs) -> Indices:
    """For each match, how many images of other vehicles are at least as near to its query."""
    matrix = distances.matrix(queries)
    height, width = matrix.shape
    own_rows = own.query - queries.start
    rows, columns = own_rows[own.is_match], own.column[own.is_match]  # (match,)
    values = matrix[rows, columns]
    margin = distances.margin(queries.start + rows, values)
    bounds = np.stack([values - margin, values + margin], axis=1).astype(matrix.dtype)
    bounds[:, 1] = np.nextafter(bounds[:, 1], np.inf)

    farthest = np.full(height, -np.inf, dtype=matrix.dtype)
    np.maximum.at(farthest, rows, bounds[:, 1])
    contending = matrix < farthest[:, None]
    contending[own_rows, own.column] = False
    impostors = np.flatnonzero(contending)  # (impostor,): places in the flattened matrix
    impostor_values = matrix.take(impostors)
    starts = impostors.searchsorted(np.arange(height + 1) * width)
    ranked, places = _rank_by_row(impostor_values, starts, bounds, rows)
    ahead, possibly_ahead = places.T

    if len(unsure := np.flatnonzero(ahead < possibly_ahead)):
        # Settle near-ties precisely. All other impostors are on a known side of these matches.
        doubtful = _covered(ahead[unsure], possibly_ahead[unsure])
        rivals = impostors[_find(doubtful, ranked, impostor_values, starts)]
        near = np.concatenate([rows[unsure] * width + columns[unsure], rivals])
        precise = distances.refine(queries.start + near // width, near % width, matrix.take(near))
        of_matches, of_rivals = np.split(precise.astype(np.float64), [len(unsure)])
        limits = of_matches + np.abs(of_matches) * TIE_SHARE + TIE_FLOOR
        _, rivals_ahead = _rank_by_row(
            of_rivals, doubtful.searchsorted(starts), np.nextafter(limits, np.inf), rows[unsure]
        )
        ahead[unsure] += rivals_ahead - doubtful.searchsorted(ahead[unsure])
    return ahead - starts[rows]


def _rank_by_row(
    values: Floats, starts: Indices, limits: Floats, limit_rows: Indices
) -> tuple[Floats, Indices]:
    """Sort each row of values, and find where its limits stand. Rows lie end to end."""
    ranked, places = values.copy(), np.empty(limits.shape, dtype=np.intp)
    limit_starts = limit_rows.searchsorted(np.arange(len(starts)))
    for row, own in zip(pairwise(starts.tolist()), pairwise(limit_starts.tolist()), strict=True):
        part = ranked[slice(*row)]
        part.sort()
        places[slice(*own)] = row[0] + part.searchsorted(limits[slice(*own)])
    return ranked, places


def _covered(starts: Indices, stops: Indices) -> Indices:
    """The integers that lie in any of these ranges, in order."""
    starts, stops = np.sort(starts), np.sort(stops)
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    return ranges(starts, stops - starts)


def _find(places: Indices, ranked: Floats, values: Floats, starts: Indices) -> Indices:
    """Where the values at a few places of `ranked` were before their rows were sorted."""

    def hashes(floats: Floats) -> NDArray[np.uint16]:
        return np.add(floats, 0, dtype=np.float32).view(np.uint32).astype(np.uint16)  # -0 + 0 is 0

    def keys(floats: Floats, at: Indices) -> NDArray[np.complex128]:
        """Complex numbers sort by row and then by value."""
        return starts.searchsorted(at, side="right") + 1j * floats[at]

    table = np.zeros(2**16, dtype=bool)
    table[hashes(ranked[places])] = True
    candidates = np.flatnonzero(table.take(hashes(values)))
    if len(candidates) == len(places):
        return candidates
    wanted, found = keys(ranked, places), keys(values, candidates)
    return candidates[wanted.take(wanted.searchsorted(found), mode="clip") == found]
