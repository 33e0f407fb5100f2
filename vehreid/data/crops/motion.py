"""Noticing boxes that lie on the empty road, while the traffic moves elsewhere.

The tracks of another video, or of a smaller copy, fit within the picture. Only pixels can tell.
"""

import numpy as np
from numpy.typing import NDArray

from vehreid.data.crops.footage import Picture
from vehreid.data.crops.settings import Size
from vehreid.data.crops.tracks import Flags, Integers, Tracks

ENOUGH_FRAMES = 64
_FEWEST_FRAMES = 8
_POINTS = 128  # that are looked at along the picture's longer side
_CHANGE = 16  # 8-bit levels, which is more than noise
_STILL = 0.25  # of the points in boxes. Of a passing vehicle's box, about half or more changes
_CONTRAST = 3  # times as many points change inside right boxes as outside them, at the least


def travelling(tracks: Tracks) -> Flags:
    """The boxes of tracks that move by half their size or more. A parked vehicle is background."""
    travels = np.zeros(len(tracks), bool)
    for rows in tracks.rows_by_track():
        near, far = tracks.corners[rows, :2], tracks.corners[rows, 2:]
        travels[rows] = (np.ptp(near + far, axis=0) >= (far - near).mean(axis=0)).any()
    return travels


class Motion:
    def __init__(self, size: Size) -> None:
        width, height = (max(side * _POINTS // max(size), 2) for side in size)
        self._size, self._scale = (width, height), np.divide((width, height) * 2, size * 2)
        self._pictures: list[NDArray[np.uint8]] = []
        self._boxed: list[Flags] = []
        self._travelling: list[Flags] = []

    def __len__(self) -> int:
        return len(self._pictures)

    def add(self, picture: Picture, boxes: Integers, travels: Flags) -> None:
        self._pictures.append(np.asarray(picture.shrunk(self._size)))
        self._boxed.append(self._mask(boxes))
        self._travelling.append(self._mask(boxes[travels]))

    def _mask(self, boxes: Integers) -> Flags:
        mask = np.zeros(self._size[::-1], bool)
        for left, top, right, bottom in (boxes * self._scale).round().astype(int):
            mask[top:bottom, left:right] = True
        return mask

    def misses_the_boxes(self) -> bool:
        if len(self) < _FEWEST_FRAMES:
            return False
        pictures, boxed = np.array(self._pictures), np.array(self._boxed)
        background = np.median(pictures, axis=0).astype(np.uint8)
        change = np.maximum(pictures, background) - np.minimum(pictures, background)
        moving = np.maximum.reduce([change[..., colour] for colour in range(3)]) > _CHANGE
        passing = np.array(self._travelling) & (boxed.mean(axis=0) < 0.5)  # where the road is known
        if not (passing.any() and moving[~boxed].any()):
            return False
        return moving[passing].mean() < min(_STILL, _CONTRAST * moving[~boxed].mean())
