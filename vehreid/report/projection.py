"""Embeddings laid out on a plane, before and after multi-view inference."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from vehreid.data.images import decode_all
from vehreid.inference.model_file import read_model
from vehreid.models.architecture import VamiConfig
from vehreid.models.embedder import to_images
from vehreid.models.vami.fnet import SingleViewModel
from vehreid.models.vami.multi_view import MultiViewModel
from vehreid.models.vami.real_views import RealViewsModel
from vehreid.retrieval.distances import Floats

_AFTER_FNET = {
    MultiViewModel.kind: "After multi-view inference: D's feature",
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


def features_by_title(model_file: Path, paths: list[str], embeddings: Floats) -> dict[str, Floats]:
    """The model's embeddings of these images, after F-Net's if the model goes beyond F-Net."""
    header, weights = read_model(model_file)
    if not isinstance(header.model, VamiConfig):
        return {"PSA's feature": embeddings}
    if header.kind not in _AFTER_FNET:
        return {"F-Net's single-view feature": embeddings}
    single_view = SingleViewModel(header.model).eval()
    single_view.load_state_dict({name: weights[name] for name in single_view.state_dict()})
    pixels = torch.from_numpy(decode_all(paths, header.model.image_size))
    with torch.inference_mode():
        before = torch.cat([single_view(to_images(batch)) for batch in pixels.split(32)])
    return {
        "Before: F-Net's single-view feature": before.numpy(),
        _AFTER_FNET[header.kind]: embeddings,
    }
