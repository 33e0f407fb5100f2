"""Telling from their pixels alone that two pictures are nearly the same, as video frames are."""

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.float32]  # grey, (SIDE, SIDE)

SIDE = 64
_MARGIN = 8  # left out of a comparison, since a tracker's box cuts each frame differently
_LARGEST_MOVE = 11  # of any compared pixel, to lay one picture over the other
_ALIGNING_STEPS = 4

_PIXELS = np.arange(SIDE, dtype=np.float32)
_INNER = slice(_MARGIN, SIDE - _MARGIN)
_RAMP = np.linspace(-1, 1, SIDE - 2 * _MARGIN, dtype=np.float32)


def _blurring(width: float) -> Picture:
    """A Gaussian blur along one axis, as a matrix."""
    weights = np.exp(-0.5 * ((_PIXELS[:, None] - _PIXELS) / width) ** 2)
    weights[weights < 1e-6] = 0  # the tiniest floats are slow to multiply
    return weights / weights.sum(axis=1, keepdims=True)


# Each band keeps what one blur spares and a wider one removes.
_SHAPES, _PARTS, _DETAILS = (
    (_blurring(narrow), _blurring(wide)) for narrow, wide in [(4, 12), (1.3, 4), (0.7, 2)]
)


def outline(picture: Picture) -> NDArray[np.float32]:
    """A short unit vector, whose dot product with another says if `likeness` is worth asking."""
    return _unit(_band(picture, _SHAPES)[2::6, 2::6])


def likeness(first: Picture, second: Picture) -> float:
    """The correlation of their fine detail, once one is shifted and scaled to lie over the other.

    The alignment is Lucas and Kanade's, from coarse to fine. Brightness and contrast do not count.
    """
    warp = np.zeros((2, 2), dtype=np.float32)  # the shift and stretch of the rows, then the columns
    for band in (_SHAPES, _PARTS):
        fixed, moving = _band(first, band), _band(second, band)
        down, right = np.array(np.gradient(fixed))[:, _INNER, _INNER]
        effects = [down, down * _RAMP[:, None], right, right * _RAMP, fixed[_INNER, _INNER]]
        basis = np.reshape(effects, (len(effects), -1))
        solver = np.linalg.pinv(basis @ basis.T, hermitian=True) @ basis
        for _ in range(_ALIGNING_STEPS):
            fitted = solver @ _warped(moving, warp).ravel()
            warp -= fitted[:4].reshape(2, 2) / max(fitted[4], 0.5)  # the last is the contrast
    if np.abs(warp).sum(axis=1).max() > _LARGEST_MOVE:
        return 0
    fixed, moving = _band(first, _DETAILS), _band(second, _DETAILS)
    return float(_unit(fixed[_INNER, _INNER]) @ _unit(_warped(moving, warp)))


def _band(picture: Picture, band: tuple[Picture, Picture]) -> Picture:
    narrow, wide = (blur @ picture @ blur.T for blur in band)
    return narrow - wide


def _warped(picture: Picture, warp: NDArray[np.float32]) -> NDArray[np.float32]:
    places = (_PIXELS[_INNER] + warp[:, :1] + warp[:, 1:] * _RAMP).clip(0, SIDE - 1)
    rows, columns = np.maximum(0, 1 - np.abs(places[..., None] - _PIXELS))  # bilinear weights
    return rows @ picture @ columns.T


def _unit(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Short for a blank picture, which is thus like no other."""
    centred = values.ravel() - values.mean()
    return centred / max(float(np.linalg.norm(centred)), 1)
