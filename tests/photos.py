"""Pictures with a photograph's mix of shapes and detail, and the ways in which they recur."""

import numpy as np
from PIL import Image


def photo(seed, size=(96, 80)):
    random = np.random.default_rng(seed)
    layers = (
        Image.fromarray(random.integers(0, 256, (side, side, 3), dtype=np.uint8))
        for side in (3, 6, 12, 24)
    )
    pixels = np.mean([layer.resize(size, Image.Resampling.BICUBIC) for layer in layers], axis=0)
    return Image.fromarray((2 * pixels - 128).clip(0, 255).astype(np.uint8))


def frame(picture, seed):
    """As in the next frame of a video: in another box, with other light and noise."""
    random = np.random.default_rng(seed)
    cut = random.uniform(0, 0.08, 4) * np.tile(picture.size, 2)
    pixels = np.asarray(picture.crop((*cut[:2], *(picture.size - cut[2:]))))
    pixels = pixels * random.uniform(0.9, 1.1) + random.normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def saved(picture, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)
    return str(path)
