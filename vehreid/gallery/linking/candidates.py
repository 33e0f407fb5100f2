"""The few pairs of tracks that are worth weighing, found without comparing all with all."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vehreid.gallery.linking.tracks import Pairs, Tracks
from vehreid.scoring.backend import faiss
from vehreid.scoring.distances import Floats, Indices, spans

NEAREST = 12  # of all tracks
NEAREST_SOON = 12  # of those that start next, in each window
WINDOWS = 64, 1024  # tracks
CELL, CELLS_SEARCHED = 256, 8  # the tracks in a cell of the approximate index
EXACT_UP_TO = 16_384  # tracks
HANDICAP = 0.35  # of the amount by which a track is commoner than the mean one


def nearest(tracks: Tracks) -> tuple[Floats, Indices]:
    """The cosines and numbers of the tracks most like each one. Missing ones are numbered -1."""
    index = faiss.IndexFlatIP(width := tracks.vectors.shape[1])
    if len(tracks) > EXACT_UP_TO:
        index = faiss.IndexIVFFlat(index, width, len(tracks) // CELL, faiss.METRIC_INNER_PRODUCT)
        index.nprobe, index.cp.max_points_per_centroid = CELLS_SEARCHED, 64
        index.train(tracks.vectors)
    index.add(tracks.vectors)
    return index.search(tracks.vectors, min(NEAREST + 1, len(tracks)))


def handicapped(tracks: Tracks, cosines: Floats) -> Tracks:
    """A white van is like many tracks, so its similarities say less (Conneau et al., 2018)."""
    commonness = cosines.clip(min=-1).mean(axis=1)
    return replace(tracks, handicap=HANDICAP * (commonness - commonness.mean()))


def candidates(tracks: Tracks, nearest: Indices) -> Pairs:
    """Each pair once. Look-alikes of other days cannot crowd out a track that follows soon."""
    found = [(np.arange(len(tracks)), nearest)]
    found += [block for window in WINDOWS for block in _nearest_soon(tracks, window)]
    first = np.concatenate([np.repeat(rows, others.shape[1]) for rows, others in found])
    second = np.concatenate([others.ravel() for _, others in found])
    keys = np.minimum(first, second) * len(tracks) + np.maximum(first, second)
    keys = np.sort(keys[(second >= 0) & (first != second)])
    keys = keys[np.diff(keys, prepend=-1) > 0]  # many times faster than np.unique
    return tracks.pairs(*np.divmod(keys, len(tracks)))


def _nearest_soon(tracks: Tracks, window: int) -> Iterator[tuple[Indices, Indices]]:
    in_order = np.argsort(tracks.start, kind="stable")[: tracks.timed.sum()]
    for part in spans(len(in_order), window // 4):
        rows, columns = in_order[part], in_order[part.start : part.stop + window]
        similarity = tracks.similarities(rows, columns)
        similarity[np.tril_indices(len(rows))] = -np.inf
        count = min(NEAREST_SOON, len(columns))
        yield rows, columns[np.argpartition(similarity, -count)[:, -count:]]
