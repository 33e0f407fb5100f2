"""What a video and a folder of frames have in common."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

from PIL import Image
from xxhash import xxh3_64

from vehreid.data.crops.settings import Size

Corners = tuple[int, int, int, int]  # left, top, right, bottom

_BLOCKS, _BLOCK_BYTES = 32, 2**16


class Picture(Protocol):
    """One frame, upright."""

    def crop(self, box: Corners) -> Image.Image: ...

    def shrunk(self, size: Size) -> Image.Image: ...


class Footage(Protocol):
    """Frames are counted from 0."""

    path: Path
    size: Size  # upright
    rotation: int  # degrees anticlockwise, by which its pictures were turned upright

    def digest(self) -> str:
        """The same wherever the footage is moved."""

    def read(self, wanted: Collection[int], last: int) -> Iterator[tuple[int, Picture]]:
        """The wanted frames in order. `last` is the last one that the tracker saw."""

    def seconds(self, frame: int) -> float | None:
        """Since the first frame, if that is known. Only for use after `read`."""


def sampled_digest(file: Path) -> str:
    """Of blocks from all over a file, since hours of video take minutes to read whole."""
    length = file.stat().st_size
    digest = xxh3_64(str(length).encode())
    with file.open("rb") as opened:
        for start in range(0, length, max(length // _BLOCKS, _BLOCK_BYTES)):
            opened.seek(start)
            digest.update(opened.read(_BLOCK_BYTES))
    return digest.hexdigest()
