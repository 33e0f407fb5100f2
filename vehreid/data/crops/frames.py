"""A folder with an image for each frame."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from xxhash import xxh3_64_hexdigest

from vehreid.console import track
from vehreid.data.crops.footage import Corners, Picture, sampled_digest
from vehreid.data.crops.settings import Numbering, Size
from vehreid.data.crops.tracks import Flags, Integers
from vehreid.data.images import is_image_name, upright
from vehreid.errors import InputError

_DIGITS = re.compile(r"(\d+)")
_DIGESTED_FILES = 16
_MOSTLY = 0.75


class _Still(NamedTuple):
    image: Image.Image

    def crop(self, box: Corners) -> Image.Image:
        return self.image.crop(box)

    def shrunk(self, size: Size) -> Image.Image:
        return self.image.resize(size, Image.Resampling.NEAREST)


class FrameFolder:
    rotation = 0

    def __init__(self, path: Path, fps: float | None) -> None:
        self.path, self.fps = path, fps
        self.files = sorted((f for f in path.iterdir() if is_image_name(f.name)), key=_by_numbers)
        if not self.files:
            raise InputError(f"{path} holds no images. Give a video, or the folder of its frames")
        self.size = upright(self.files[0]).size
        self._frames = dict(enumerate(self.files))
        self._first = 0

    def digest(self) -> str:
        some = self.files[:: len(self.files) // _DIGESTED_FILES + 1]
        return xxh3_64_hexdigest(
            f"{len(self.files)} {' '.join(map(sampled_digest, some))}".encode()
        )

    def number(self, tracked: Integers, first: int, numbering: Numbering | None) -> None:
        """Settle whether the tracker's frame 7 is the seventh image, or the one named 7."""
        numbers = self._numbers_in_names()
        if numbering is None:
            whole = numbers in (list(range(n, n + len(self.files))) for n in (0, 1))
            named = not whole and np.isin(np.unique(tracked), numbers).mean() > _MOSTLY
            if named and tracked.max() - first < len(self.files):
                raise InputError(
                    f"The numbers in the names of {self.path} do not run from 1 without a gap, so "
                    f"frame {tracked.max()} may be the image with that number, or the image in "
                    "that place. Say which, with --numbering names or --numbering order"
                )
            numbering = Numbering.NAMES if named else Numbering.ORDER
        if numbering is Numbering.NAMES:
            if not numbers:
                raise InputError(f"The images in {self.path} are not named with a number each")
            self._frames = {n - first: file for n, file in zip(numbers, self.files, strict=True)}
            self._first = min(self._frames)

    def read(self, wanted: Collection[int], last: int) -> Iterator[tuple[int, Picture]]:
        if last > max(self._frames):
            raise InputError(
                f"The tracks go on for {last - max(self._frames):,} frame(s) after the last of "
                f"the {len(self.files):,} images in {self.path}. Are they of other footage?"
            )
        for frame in track(sorted(wanted), "Cutting crops"):
            if frame in self._frames:
                picture = upright(self._frames[frame])
                if picture.size != self.size:
                    sizes = "{} x {} pixels, but the first frame is {} x {}"
                    raise InputError(
                        f"{self._frames[frame]} is {sizes.format(*picture.size, *self.size)}"
                    )
                yield frame, _Still(picture)

    def lacks(self, frames: Integers) -> Flags:
        """Those that fall into a gap between the numbers in the names."""
        return ~np.isin(frames, list(self._frames)) & (frames < max(self._frames))

    def seconds(self, frame: int) -> float | None:
        return (frame - self._first) / self.fps if self.fps else None

    def _numbers_in_names(self) -> list[int]:
        """The last number in each name. Empty unless every image has one of its own."""
        numbers = [int(n) for file in self.files for n in _DIGITS.findall(file.stem)[-1:]]
        return numbers if len(set(numbers)) == len(self.files) else []


def _by_numbers(file: Path) -> list[str | int]:
    """So that 9.jpg comes before 10.jpg."""
    return [int(part) if at % 2 else part for at, part in enumerate(_DIGITS.split(file.name))]
