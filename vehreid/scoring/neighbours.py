"""Nearest neighbours."""

import numpy as np

from vehreid.scoring.backend import faiss, fill_squared_distances
from vehreid.scoring.distances import Floats, Indices, spans

TILE_ROWS = 1000  # a power of two would make the transposes collide in the CPU's cache


def smallest(row: Floats, count: int) -> Indices:
    """The columns of the smallest values, in order. Among equals the first comes first."""
    count = min(count, len(row))
    candidates = np.flatnonzero(row <= np.partition(row, count - 1)[count - 1])
    return candidates[np.argsort(row[candidates], kind="stable")[:count]]


def neighbours_within(points: Floats, count: int) -> tuple[Indices, Floats]:
    """Each point's nearest points, itself first, and the squared distance to its farthest."""
    nearest = faiss.ResultHeap(len(points), min(count, len(points)))
    farthest = np.zeros(len(points), dtype=np.float32)
    buffers = np.empty((2, TILE_ROWS**2), dtype=np.float32)

    def offer(tile: Floats, rows: slice, columns: slice) -> None:
        height, width = tile.shape
        nearest.heaps.addn(width, faiss.swig_ptr(tile), columns.start, rows.start, height)
        farthest[rows] = np.maximum(farthest[rows], tile.max(axis=1))

    # Distances are symmetric, so each tile below the diagonal also serves as its mirror image.
    for rows in spans(len(points), TILE_ROWS):
        for columns in spans(rows.stop, TILE_ROWS):
            height, width = len(points[rows]), len(points[columns])
            tile = buffers[0, : height * width].reshape(height, width)
            fill_squared_distances(tile, points[rows], points[columns])
            if rows == columns:
                np.fill_diagonal(tile, -np.inf)
            else:
                mirrored = buffers[1, : tile.size].reshape(width, height)
                mirrored[:] = tile.T
                offer(mirrored, columns, rows)
            offer(tile, rows, columns)
    nearest.finalize()
    return nearest.I, farthest
