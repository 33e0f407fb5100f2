"""Embedding a large set in few dimensions, without ever holding its full embeddings."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from vehreid.inference.batches import batches
from vehreid.inference.model import BATCH_SIZE, Array, Model
from vehreid.scoring.distances import Floats, Indices

DIMENSIONS = 256
SAMPLE = 2048  # images whose principal axes are kept


def embed_compactly(model: Model, paths: Sequence[str]) -> tuple[Array, Indices]:
    """Vectors, and the rows of the paths that they belong to. Unreadable images are left out."""
    order = np.random.default_rng(0).permutation(len(paths))  # so that the first are a fair sample
    rows: list[int] = []

    def embedded() -> Iterator[Array]:
        for batch in batches(
            [paths[row] for row in order], model.architecture.image_size, BATCH_SIZE
        ):
            if batch.rows:
                rows.extend(batch.rows)
                yield model.embed_pixels(batch.pixels)

    parts = embedded()
    if not (first := list(islice(parts, SAMPLE // BATCH_SIZE))):
        return model.embed([]), order[:0]
    axes = _principal_axes(np.concatenate(first))
    vectors = np.concatenate([part @ axes for part in chain(first, parts)])
    return vectors[np.argsort(order[rows])], np.sort(order[rows])


def _principal_axes(sample: Floats) -> Array:
    """As columns. Embeddings that are small enough keep their own axes."""
    if sample.shape[1] <= DIMENSIONS:
        return np.eye(sample.shape[1], dtype=np.float32)
    centred = sample - sample.mean(axis=0)
    weights = np.linalg.eigh(centred @ centred.T)[1][:, ::-1][:, :DIMENSIONS]
    return np.linalg.qr(centred.T @ weights)[0]
