"""A part of a picture is named as a W3C media fragment is: frame.jpg#xywh=8,4,96,64."""

import re
from typing import NamedTuple

_FRAGMENT = re.compile(r"(.+)#xywh=(\d+),(\d+),(\d+),(\d+)", re.DOTALL)


class Box(NamedTuple):
    """In pixels of the upright picture."""

    left: int
    top: int
    width: int
    height: int


def with_box(file: str, box: Box) -> str:
    return f"{file}#xywh={','.join(map(str, box))}"


def split_box(image: str) -> tuple[str, Box | None]:
    """An image's file, and its box if it is only a part of that file."""
    if "#" in image and (named := _FRAGMENT.fullmatch(image)):
        return named[1], Box(*map(int, named.groups()[1:]))
    return image, None
