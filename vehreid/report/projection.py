"""Embeddings laid out on a plane."""

from typing import NamedTuple

import numpy as np

from vehreid.inference.torch_model import TorchModel
from vehreid.scoring.distances import Floats


class Projection(NamedTuple):
    points: Floats  # (image, 2)
    variance_kept: float


def project(vectors: Floats) -> Projection:
    """The first two principal components. Unlike t-SNE, they invent no clusters."""
    left, strengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.pad(left * strengths, ((0, 0), (0, 1)))[:, :2]  # there may be only one
    total = np.square(strengths).sum()
    return Projection(points, float(np.square(points).sum() / total) if total else 1.0)


def features_by_title(model: TorchModel, paths: list[str], embeddings: Floats) -> dict[str, Floats]:
    """The model's embeddings of these images, after any that it builds on."""
    return {
        title: embeddings if embed is model.network else model.apply(embed, paths)
        for title, embed in model.network.embeddings_to_plot().items()
    }
