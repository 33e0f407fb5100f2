"""Noticing boxes that lie on the empty road, while the traffic moves elsewhere.

The tracks of another video, or of a smaller copy, fit within the picture. Only pixels can tell.
"""

import numpy as np

from vehreid.data.crops.footage import Pixels
from vehreid.data.crops.tracks import Flags, Integers

ENOUGH_FRAMES = 64
_FEWEST_FRAMES = 8
_POINTS = 128  # that are looked at along the picture's longer side
_CHANGE = 16  # 8-bit levels, which is more than noise
_STILL = 0.25  # of the points in boxes. Of a passing vehicle's box, about half or more changes
_CONTRAST = 3  # times as many points change inside right boxes as outside them, at the least


class Motion:
    def __init__(self) -> None:
        self._pictures: list[Pixels] = []
        self._boxed: list[Flags] = []

    def __len__(self) -> int:
        return len(self._pictures)

    def add(self, pixels: Pixels, boxes: Integers) -> None:
        step = max(max(pixels.shape) // _POINTS, 1)
        self._pictures.append(pixels[::step, ::step].copy())
        self._boxed.append(np.zeros(self._pictures[-1].shape[:2], bool))
        for left, top, right, bottom in -(-boxes // step):
            self._boxed[-1][top:bottom, left:right] = True

    def misses_the_boxes(self) -> bool:
        if len(self) < _FEWEST_FRAMES:
            return False
        pictures, boxed = np.array(self._pictures), np.array(self._boxed)
        background = np.sort(pictures, axis=0, kind="stable")[len(self) // 2]
        change = np.maximum(pictures, background) - np.minimum(pictures, background)
        moving = np.maximum.reduce([change[..., colour] for colour in range(3)]) > _CHANGE
        passing = boxed & (boxed.mean(axis=0) < 0.5)  # a parked vehicle is part of the background
        if not (passing.any() and moving[~boxed].any()):
            return False
        return moving[passing].mean() < min(_STILL, _CONTRAST * moving[~boxed].mean())
