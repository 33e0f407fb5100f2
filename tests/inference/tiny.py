"""Tiny models with random weights, and pictures for them to embed."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from vehreid.inference.model_file import write_model
from vehreid.methods.psa.architecture import PsaConfig
from vehreid.methods.vami.architecture import VamiConfig
from vehreid.methods.vami.networks.attention import AttentiveModel
from vehreid.methods.vami.networks.fnet import SingleViewModel
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.networks.real_views import RealViewsModel
from vehreid.models.embedder import Embedder

SIZE = (48, 32)
VAMI: dict[str, Any] = {
    "name": "vami",
    "image_size": SIZE,
    "fnet": {"width": 2, "first_stride": 1, "features": 16},
    "attention": {"steps": 2, "hidden": 8},
    "generator": {"width": 8, "blocks": 1, "dropout": 0.3, "residual": True, "pointwise": False},
    "discriminator": {"width": 8, "features": 16},
}
PSA: dict[str, Any] = {
    "name": "psa",
    "image_size": SIZE,
    "backbone": {"name": "test_resnet", "pretrained": False, "depth": 3, "last_stride": 2},
    "stripes": 3,
    "features": 8,
    "region_pooling": "max",
    "whole_pooling": "mean",
    "attention_damping": 0.5,
}
VAMI_KINDS = {
    "single_view": SingleViewModel,
    "attentive": AttentiveModel,
    "real_views": RealViewsModel,
    "multi_view": MultiViewModel,
    "attention_free": MultiViewModel,
}
KINDS = [*VAMI_KINDS, "psa"]


def write_tiny(path: Path, kind: str = "single_view", seed: int = 0, **changes: Any) -> Embedder:
    torch.manual_seed(seed)
    if kind == "psa":
        from vehreid.methods.psa.network import PsaModel

        config = PsaConfig(**PSA | changes)
        network = PsaModel(config)
    else:
        config = VamiConfig(**VAMI | ({"attention": None} if kind == "attention_free" else {}))
        network = VAMI_KINDS[kind](config)
        network.fnet.view_centres.normal_()
    # Without statistics of its own, a random network gives all images nearly the same vector.
    for module in network.modules():
        module.momentum = 1.0
    with torch.no_grad():
        network(as_tensor([blotches(number) for number in range(32)]))
    write_model(path, network, config)
    return network.eval()


def blotches(number: int) -> Image.Image:
    colours = np.random.default_rng(number).integers(256, size=(4, 3, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize(SIZE[::-1], Image.Resampling.BICUBIC)


def write_images(folder: Path, numbers: range) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:04}.png" for number in numbers]
    for number, path in zip(numbers, paths, strict=True):
        blotches(number).save(path)
    return paths


def as_tensor(images: list[Image.Image]) -> torch.Tensor:
    return torch.tensor(np.stack(images) / 255, dtype=torch.float32).permute(0, 3, 1, 2)


@torch.no_grad()
def reference(network: Embedder, numbers: range | list[int]) -> np.ndarray:
    """The embeddings of these pictures, by way of no file and no loader."""
    return network(as_tensor([blotches(number) for number in numbers])).numpy()
