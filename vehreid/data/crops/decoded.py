"""A video's frame, of which only the parts that are asked for are converted to RGB."""

from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from PIL import Image

from vehreid.data.crops.footage import Corners
from vehreid.data.crops.settings import Size

_BLOCK = 4  # pixels, of which up to this many in a row share their colour


@dataclass(frozen=True)
class Decoded:
    frame: av.VideoFrame
    rotation: int  # degrees anticlockwise, by which it must be turned

    def crop(self, box: Corners) -> Image.Image:
        left, top, right, bottom = self._as_stored(box)
        x, y = left - left % _BLOCK, top - top % _BLOCK
        width = min(right + -right % _BLOCK, self.frame.width) - x
        height = min(bottom + -bottom % _BLOCK, self.frame.height) - y
        graph = Graph()
        graph.threads = 1
        source = graph.add_buffer(
            width=self.frame.width,
            height=self.frame.height,
            format=self.frame.format,
            time_base=Fraction(1),
        )
        cropping = graph.add("crop", f"{width}:{height}:{x}:{y}:exact=1")
        graph.link_nodes(source, cropping, graph.add("buffersink")).configure()
        graph.vpush(self.frame)
        pixels = graph.vpull().to_ndarray(format="rgb24", src_color_range=self.frame.color_range)
        return self._upright(pixels[top - y : bottom - y, left - x : right - x])

    def shrunk(self, size: Size) -> Image.Image:
        width, height = size[::-1] if self.rotation % 180 else size
        small = self.frame.reformat(width, height, "rgb24", interpolation="POINT", threads=1)
        return self._upright(small.to_ndarray())

    def _as_stored(self, box: Corners) -> Corners:
        sides = self.frame.width, self.frame.height
        for turn in range(self.rotation // 90, 0, -1):
            left, top, right, bottom = box
            height = sides[(turn + 1) % 2]
            box = height - bottom, left, height - top, right
        return box

    def _upright(self, pixels: np.ndarray) -> Image.Image:
        return Image.fromarray(np.rot90(pixels, self.rotation // 90))
