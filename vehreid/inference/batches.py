"""Images as batches of pixels, each decoded while the one before is in use."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vehreid.console import track
from vehreid.data.images import ImageSource, decode, decode_all
from vehreid.errors import InputError
from vehreid.prefetch import prefetched

Images = ImageSource | Iterable[ImageSource]
Pixels = NDArray[np.uint8]  # (image, height, width, 3)


class Batch(NamedTuple):
    pixels: Pixels
    rows: list[int]  # where these images stand among all
    unreadable: dict[int, str]  # the rows left out, each with a message that names it


def as_list(images: Images) -> list[ImageSource]:
    is_one_array = isinstance(images, np.ndarray) and images.ndim in (2, 3)
    if is_one_array or isinstance(images, str | os.PathLike | Image.Image):
        return [images]  # type: ignore[list-item]
    return list(images)


def batches(images: Sequence[ImageSource], size: tuple[int, int], length: int) -> Iterator[Batch]:
    if length < 1:
        raise InputError(f"batch_size must be at least 1, not {length}")
    rows = range(len(images))
    parts = [rows[start : start + length] for start in rows[::length]]
    yield from prefetched(partial(_decode, images, size), track(parts, "Embedding"))


def _decode(images: Sequence[ImageSource], size: tuple[int, int], rows: range) -> Batch:
    try:
        return Batch(decode_all([images[row] for row in rows], size), list(rows), {})
    except InputError:  # one at a time, to tell which
        decoded, unreadable = {}, {}
        for row in rows:
            try:
                decoded[row] = decode(images[row], size)
            except InputError as error:
                unreadable[row] = str(error)
        pixels = np.array(list(decoded.values()), np.uint8).reshape(-1, *size, 3)
        return Batch(pixels, list(decoded), unreadable)
