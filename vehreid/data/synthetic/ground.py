"""The road surface round a junction, as seen from straight above."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from vehreid.data.synthetic.mesh import Color
from vehreid.data.synthetic.patterns import box

Fill = tuple[int, ...]

PIXELS_PER_METRE = 8
HALF_SIZE = 40  # metres
SIZE = 2 * HALF_SIZE * PIXELS_PER_METRE
# From metres east and north of the junction to pixels, in homogeneous coordinates.
TO_PIXELS = np.array([[PIXELS_PER_METRE, 0, SIZE / 2], [0, PIXELS_PER_METRE, SIZE / 2], [0, 0, 1]])

SURFACES = {
    "new asphalt": (58, 58, 62),
    "old asphalt": (112, 112, 112),
    "wet asphalt": (92, 104, 120),
    "concrete": (178, 176, 170),
    "dust": (158, 142, 118),
    "brick": (134, 104, 94),
    "shaded asphalt": (82, 90, 84),
    "cobbles": (146, 146, 152),
}
VERGES = ((84, 112, 66), (140, 126, 98), (150, 148, 144), (138, 102, 88), (104, 116, 84))
ROAD_PAINTS = ((205, 205, 200), (200, 176, 84))


def draw_ground(surface: Color, rng: np.random.Generator) -> Image.Image:
    paving = tuple((np.add(surface, rng.integers(-10, 11)) + rng.integers(-4, 5, 3)).tolist())
    paint = ROAD_PAINTS[rng.integers(len(ROAD_PAINTS))]
    kerb, has_crossings = rng.uniform(4.5, 7), rng.random() < 0.5
    ground = Image.new("RGB", (SIZE, SIZE), VERGES[rng.integers(len(VERGES))])
    draw = ImageDraw.Draw(ground)

    def on_each_arm(along: tuple[float, float], across: tuple[float, float], color: Fill) -> None:
        corners = box(*along, *across) @ (1, 1j)  # complex, so that a product turns them
        for turn in (1, 1j, -1, -1j):
            points = corners * turn * PIXELS_PER_METRE + SIZE / 2 * (1 + 1j)
            draw.polygon([(point.real, point.imag) for point in points], fill=color)

    on_each_arm((0, HALF_SIZE), (-kerb - 1.5, kerb + 1.5), (160, 158, 152))
    on_each_arm((0, HALF_SIZE), (-kerb, kerb), paving)
    for start in range(9 if has_crossings else 2, HALF_SIZE, 4):
        on_each_arm((start, start + 2), (-0.06, 0.06), paint)
    if has_crossings:
        for offset in np.arange(0.6 - kerb, kerb - 0.8, 1.1):
            on_each_arm((kerb, kerb + 2), (offset, offset + 0.4), ROAD_PAINTS[0])

    stains = Image.fromarray(rng.normal(0, 6, (48, 48)).astype(np.float32))
    wear = np.asarray(stains.resize(ground.size, Image.Resampling.BICUBIC))
    wear = wear + 5 * rng.standard_normal(ground.size, dtype=np.float32)
    worn = np.clip(np.asarray(ground) + wear[..., None], 0, 255).astype(np.uint8)
    return Image.fromarray(worn).filter(ImageFilter.BoxBlur(0.5))
