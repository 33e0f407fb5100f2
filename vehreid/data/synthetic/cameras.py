"""Traffic cameras, each with its own mounting, light, optics and stretch of road."""

from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from PIL import Image

from vehreid.data.synthetic.ground import SURFACES, draw_ground
from vehreid.data.synthetic.mesh import Color, Floats

STREET_LAMPS = ((0.68, 0.62, 0.52), (0.56, 0.6, 0.68))  # warm or cold, as shares of daylight


@dataclass(frozen=True)
class Camera:
    position: Floats  # (3): metres east and north of its junction, and above it
    sun: Floats  # (3): the unit vector towards the light
    sunshine: float  # the share of the light that is direct; the rest is the sky's
    gain: Floats  # (3): exposure times colour cast
    blur: float  # the standard deviation, as a share of the crop's longer side
    noise: float  # the standard deviation, in 8-bit levels
    ground: Image.Image
    scale: float = 1  # of its crops, against those of a camera that stands near
    street_light: Floats | None = None  # (3): all the light that there is, at night


def draw_cameras(count: int, rng: np.random.Generator) -> list[Camera]:
    # Their angles to the roads are spread evenly, so that every seed has every viewpoint.
    quarter_turns = (rng.permutation(count) + rng.random()) / count + rng.integers(4, size=count)
    return [
        _draw_camera(bearing, surface, rng)
        for bearing, surface in zip(quarter_turns * np.pi / 2, cycle(SURFACES.values()))
    ]


def _draw_camera(bearing: float, surface: Color, rng: np.random.Generator) -> Camera:
    distance, height = rng.uniform(14, 20), rng.uniform(5.5, 10)
    sun_bearing, sun_elevation = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(40, 70))
    sun = np.array([np.cos(sun_bearing), np.sin(sun_bearing), np.tan(sun_elevation)])
    warmth, greenness = rng.uniform(-0.08, 0.08), rng.uniform(-0.03, 0.03)
    return Camera(
        position=np.array([distance * np.cos(bearing), distance * np.sin(bearing), height]),
        sun=sun / np.linalg.norm(sun),
        sunshine=rng.uniform(0.2, 0.45),
        gain=rng.uniform(0.76, 1.16) * (1 + np.array([warmth, greenness, -warmth])),
        blur=rng.uniform(0.002, 0.008),
        noise=rng.uniform(1, 5),
        ground=draw_ground(surface, rng),
    )


def moved_back(camera: Camera, times: float) -> Camera:
    """The camera so many times as far from its junction, on a somewhat taller mast."""
    position = camera.position * (times, times, np.sqrt(times))
    return replace(camera, position=position, scale=1 / times)


def at_night(camera: Camera, rng: np.random.Generator) -> Camera:
    light = np.multiply(STREET_LAMPS[rng.integers(len(STREET_LAMPS))], rng.uniform(0.9, 1))
    # The camera's long exposure and high gain bring back some light, with blur and noise.
    return replace(
        camera,
        street_light=light,
        ground=Image.fromarray((np.asarray(camera.ground) * 0.5 * light).astype(np.uint8)),
        blur=camera.blur + 0.002,
        noise=camera.noise + 3,
    )
