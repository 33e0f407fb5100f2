"""A part of a picture is named as a W3C media fragment is: frame.jpg#xywh=8,4,96,64."""

import re
from typing import NamedTuple

_FRAGMENT = re.compile(r"(.+)#xywh=(\d{1,9}),(\d{1,9}),(\d{1,9}),(\d{1,9})", re.DOTALL)


class Box(NamedTuple):
    """In pixels of the upright picture."""

    left: int
    top: int
    width: int
    height: int

    def within(self, width: int, height: int) -> "Box":
        """The part that lies in a picture of this size. A tracker's boxes often overhang."""
        left, top = max(self.left, 0), max(self.top, 0)
        right, bottom = min(self.left + self.width, width), min(self.top + self.height, height)
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))


def with_box(file: str, box: Box) -> str:
    return f"{file}#xywh={','.join(map(str, box))}"


def split_box(image: str) -> tuple[str, Box | None]:
    """An image's file, and its box if it is only a part of that file."""
    if "#" in image and (named := _FRAGMENT.fullmatch(image)):
        return named[1], Box(*map(int, named.groups()[1:]))
    return image, None
