"""Small square copies of images, for comparing their pixels."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from vehreid.data.images import decode
from vehreid.errors import InputError

LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # brightness from RGB, as in JPEG


def thumbnails(
    paths: list[str], side: int, *, grey: bool = False
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """The pixels, and which images could be decoded. The others are black."""
    pixels = np.zeros((len(paths), side, side, *(() if grey else (3,))), dtype=np.uint8)
    decoded = np.zeros(len(paths), dtype=bool)
    threads = os.cpu_count() or 1

    def fill(first_row: int) -> None:
        for row in range(first_row, len(paths), threads):
            try:
                rgb = decode(paths[row], (side, side))
            except InputError:  # the checks and the loader report it
                continue
            pixels[row], decoded[row] = (rgb @ LUMA).round() if grey else rgb, True

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(min(threads, len(paths)))))
    return pixels, decoded
