"""Made-up embeddings of traffic that passes a ring of cameras, with the truth about it."""

from typing import NamedTuple

import numpy as np

from vehreid.gallery.linking.tracks import Numbers
from vehreid.scoring.distances import Floats, Indices, normalize_in_place, ranges, spans

HEADWAY = 4.0  # seconds between vehicles at one camera, on average
TRAVEL_TIME = 40.0  # seconds from one camera to the next, give or take a tenth


class Traffic(NamedTuple):
    """One row for each track."""

    vectors: Floats
    camera: Indices
    time: Numbers
    vehicle: Indices


def draw_traffic(
    passes: Indices,
    cameras: int,
    width: int = 64,
    models: int = 40,
    own_look: float = 0.7,
    noise: float = 0.4,
    seed: int = 0,
) -> Traffic:
    """Each vehicle `passes` that many cameras in a row. Those of one of the `models` look alike."""
    random = np.random.default_rng(seed)
    vehicle, stop = np.repeat(np.arange(len(passes)), passes), ranges(0 * passes, passes)
    camera = (random.integers(cameras, size=len(passes))[vehicle] + stop) % cameras
    departure = random.uniform(0, HEADWAY * len(vehicle) / cameras, len(passes))
    time = departure[vehicle] + TRAVEL_TIME * (stop + random.normal(0, 0.07, len(vehicle)))

    def draw(count: int) -> Floats:
        return random.standard_normal((count, width), dtype=np.float32)

    looks = draw(models)[random.integers(models, size=len(passes))] + own_look * draw(len(passes))
    tints, vectors = 0.7 * draw(cameras), np.empty((len(vehicle), width), np.float32)
    for part in spans(len(vehicle), 4096):
        seen = looks[vehicle[part]] + tints[camera[part]]
        vectors[part] = normalize_in_place(seen + noise * draw(len(seen)))
    return Traffic(vectors, camera, time, vehicle)
