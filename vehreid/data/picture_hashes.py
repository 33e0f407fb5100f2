"""Hashes that a picture keeps when it is saved again or resized, and that say nothing of its look.

A thumbnail's coarse cosine coefficients are rounded to a grid, and the grid's cell is hashed into
far fewer bits than it has. Saving again can push a coefficient over the edge of its cell, so a
picture is also looked for in the cells beyond its nearest edges.

Model files hold these hashes, so any change here stops them from recognising their pictures.
"""

import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vehreid.console import track
from vehreid.data.digests import file_digests, looking_once, require_unchanged
from vehreid.data.memo import Memo
from vehreid.data.thumbnails import LUMA, thumbnails

Hashes = NDArray[np.uint64]

HASH_BYTES = 6
EDGES = 8  # the nearest ones, which are crossed in every combination
# `crossings` are rows of `_CROSSING`, and `rough` is the hash on a coarser grid. All are zero for
# an image that cannot be decoded, or that is too plain to be told from others.
CELL = np.dtype([("hash", "<u8"), ("crossings", "u1", EDGES), ("rough", "<u8")])

_SIDE = 32
_CELL_WIDTH = 5  # in grey levels. Saving again moves a coefficient by about a hundredth of this
_ROUGH_CELL_WIDTH = 15
_LEAST_DETAIL = 30  # the sum of a picture's coefficients, other than its mean colour
_DECODED_AT_ONCE = 2048
_MASK = np.uint64(2 ** (8 * HASH_BYTES) - 1)


def _coefficient_weights() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The cosines along one axis, and a weight for each (channel, frequency, frequency)."""
    frequencies = np.arange(13)
    cosines = np.cos(np.outer(frequencies, np.arange(_SIDE) + 0.5) * np.pi / _SIDE) / _SIDE
    cosines[1:] *= np.sqrt(2)
    fineness = np.add.outer(frequencies, frequencies)
    # JPEG keeps colour and the mean brightness less faithfully than it keeps shapes.
    weights = np.stack([1.0 * (fineness < 13), 0.2 * (fineness < 2), 0.2 * (fineness < 2)])
    weights[0, 0, 0] = 0.3
    return cosines.astype(np.float32), weights.astype(np.float32)


_COSINES, _WEIGHTS = _coefficient_weights()
_COUNT = int(np.count_nonzero(_WEIGHTS))
_CHANNELS = np.stack([LUMA, [0, 0, 1] - LUMA, [1, 0, 0] - LUMA]).astype(np.float32)
# From a hash function, since NumPy's random numbers may change between its versions.
_RANDOM = np.frombuffer(hashlib.shake_256(b"vehreid").digest(16 * _COUNT), "<u8").reshape(2, -1)
_GRID_OFFSETS, _MULTIPLIERS = _RANDOM[0] / 2.0**64, _RANDOM[1]
_CROSSING = np.concatenate([_MULTIPLIERS, -_MULTIPLIERS])  # what a step up or down adds to a hash


@looking_once()
def picture_cells(paths: NDArray[np.str_], cache_dir: Path | None) -> NDArray[np.void]:
    """Each image's `CELL`. An image whose digest the cache knows is not decoded again."""
    digests = file_digests(paths, cache_dir)
    memo = Memo(cache_dir and cache_dir / "pictures.npy", CELL)
    cells, known = memo.look_up(digests)
    new, found = np.flatnonzero(~known), np.zeros(len(paths), dtype=bool)
    for start in track(range(0, len(new), _DECODED_AT_ONCE), "Hashing pictures"):
        rows = new[start : start + _DECODED_AT_ONCE]
        pixels, found[rows] = thumbnails(paths[rows].tolist(), _SIDE)
        cells[rows] = cells_of(pixels)
    require_unchanged(paths[found], cache_dir)
    memo.add(digests[found], cells[found])
    return cells


def cells_of(pixels: NDArray[np.uint8]) -> NDArray[np.void]:
    planes = np.moveaxis(pixels @ _CHANNELS.T, -1, 1)  # (image, channel, row, column)
    spectrum = _COSINES @ planes @ _COSINES.T * _WEIGHTS
    coefficients = spectrum[:, _WEIGHTS > 0]
    places, rough_places = (
        coefficients / width + _GRID_OFFSETS for width in (_CELL_WIDTH, _ROUGH_CELL_WIDTH)
    )
    cells = np.empty(len(pixels), dtype=CELL)
    cells["hash"], cells["rough"] = _hash(places), _hash(rough_places)
    cells["crossings"] = np.argsort(np.hstack([1 - places % 1, places % 1]), axis=1)[:, :EDGES]
    spectrum[..., 0, 0] = 0
    cells[np.abs(spectrum).sum(axis=(1, 2, 3)) < _LEAST_DETAIL] = 0
    return cells


def nearby_hashes(cells: NDArray[np.void]) -> Hashes:
    """(image, 2 ** EDGES): the hashes that another copy of each picture may have."""
    hashes = cells["hash"][:, None]
    for crossing in _CROSSING[cells["crossings"].T]:
        hashes = np.hstack([hashes, hashes + crossing[:, None]])
    return hashes & _MASK


def _hash(places: NDArray[np.float64]) -> Hashes:
    return np.floor(places).astype(np.int64).astype(np.uint64) @ _MULTIPLIERS & _MASK
