"""Images as batches of pixels, each decoded while the one before is in use."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vehreid.console import track
from vehreid.data.images import ImageSource, decode, decode_all
from vehreid.errors import InputError
from vehreid.memory import keeping_freed_memory

Images = ImageSource | Iterable[ImageSource]
Pixels = NDArray[np.uint8]  # (image, height, width, 3)

MANY = 16  # fewer images take too little memory for its reuse to matter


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
    memory = keeping_freed_memory() if len(images) >= MANY else nullcontext()
    with memory, ThreadPoolExecutor(1) as ahead:
        decoding = ahead.submit(_decode, images, rows[:length], size)
        for start in track(range(length, len(rows) + length, length), "Embedding"):
            batch = decoding.result()
            decoding = ahead.submit(_decode, images, rows[start : start + length], size)
            yield batch


def _decode(images: Sequence[ImageSource], rows: range, size: tuple[int, int]) -> Batch:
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
