"""Embeddings laid out on a plane, before and after multi-view inference."""

from typing import NamedTuple

import numpy as np

from vehreid.inference.model import Model
from vehreid.inference.torch_model import TorchModel
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.networks.real_views import RealViewsModel
from vehreid.models.architecture import VamiConfig
from vehreid.models.embedder import unit
from vehreid.scoring.distances import Floats

_AFTER_FNET = {
    MultiViewModel.kind: "After multi-view inference",
    RealViewsModel.kind: "After G_r, given the image as every view: D's feature",
}


class Projection(NamedTuple):
    points: Floats  # (image, 2)
    variance_kept: float


def project(vectors: Floats) -> Projection:
    """The first two principal components. Unlike t-SNE, they invent no clusters."""
    left, strengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.pad(left * strengths, ((0, 0), (0, 1)))[:, :2]  # there may be only one
    total = np.square(strengths).sum()
    return Projection(points, float(np.square(points).sum() / total) if total else 1.0)


def features_by_title(model: Model, paths: list[str], embeddings: Floats) -> dict[str, Floats]:
    """The model's embeddings of these images, after F-Net's if the model goes beyond F-Net."""
    if not isinstance(model.architecture, VamiConfig):
        return {"PSA's feature": embeddings}
    if model.header.kind not in _AFTER_FNET:
        return {"F-Net's single-view feature": embeddings}
    assert isinstance(model, TorchModel)
    before = model.apply(lambda images: unit(model.network.fnet(images).features), paths)
    return {
        "Before: F-Net's single-view feature": before,
        _AFTER_FNET[model.header.kind]: embeddings,
    }
