"""A trained model, as users hold it."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from vehreid.console import track
from vehreid.data.images import ImageSource, decode_all
from vehreid.errors import InputError
from vehreid.inference.model_file import Header, read_model
from vehreid.models.architecture import VamiConfig
from vehreid.models.embedder import Embedder, to_images
from vehreid.models.vami.attention import AttentiveModel
from vehreid.models.vami.fnet import SingleViewModel
from vehreid.models.vami.multi_view import MultiViewModel
from vehreid.models.vami.real_views import RealViewsModel

Images = ImageSource | Iterable[ImageSource]

_VAMI_KINDS = {
    model.kind: model for model in (SingleViewModel, AttentiveModel, RealViewsModel, MultiViewModel)
}


class Model:
    """Takes paths, PIL images or uint8 RGB arrays, of any size."""

    def __init__(self, network: Embedder, header: Header, device: torch.device) -> None:
        self.network = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.architecture = header.model
        self.device = device

    def embed(
        self, images: Images, mirror: bool = False, batch_size: int = 64
    ) -> NDArray[np.float32]:
        """One unit vector per image. `mirror` averages it with that of the mirror image."""
        embed = self.network.embed_with_mirror if mirror else self.network
        return self._apply(embed, images, batch_size)

    def viewpoints(self, images: Images, batch_size: int = 64) -> list[str]:
        """The side that F-Net takes each image to show."""
        if not isinstance(self.architecture, VamiConfig):
            raise InputError("Only VAMI's models predict viewpoints, and this one is PSA.")
        logits = self._apply(lambda batch: self.network.fnet(batch).view_logits, images, batch_size)
        return [self.architecture.views[view] for view in logits.argmax(axis=1)]

    def attention_maps(self, images: Images, batch_size: int = 64) -> NDArray[np.float32]:
        """(image, map, row, column): VAMI's map for each of its views, or PSA's one."""
        return self._apply(self.network.attention_maps, images, batch_size)

    @torch.inference_mode()
    def _apply(
        self, function: Callable[[Tensor], Tensor], images: Images, batch_size: int
    ) -> NDArray[np.float32]:
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        listed, size = _as_list(images), self.architecture.image_size
        if not listed:  # one blank image tells how wide the empty result is
            return self._apply(function, np.zeros((*size, 3), np.uint8), 1)[:0]
        results = []
        with ThreadPoolExecutor(1) as ahead:  # the next batch is decoded while this one runs
            decoding = ahead.submit(decode_all, listed[:batch_size], size)
            for start in track(
                range(batch_size, len(listed) + batch_size, batch_size), "Embedding"
            ):
                pixels = torch.from_numpy(decoding.result())
                decoding = ahead.submit(decode_all, listed[start : start + batch_size], size)
                results.append(function(to_images(pixels.to(self.device))).cpu().numpy())
        return np.concatenate(results)


def load(path: str | os.PathLike[str], device: str | None = None) -> Model:
    """Open a model file, on a GPU if there is one and `device` does not say otherwise."""
    header, weights = read_model(Path(path).expanduser())
    with torch.device("meta"):  # no time is spent on weights that are about to be replaced
        network = _build(header)
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise InputError(
            f"{path} does not hold the weights that its header says: {error}"
        ) from None
    default = "cuda" if torch.cuda.is_available() else "cpu"
    return Model(network, header, torch.device(device or default))


def _build(header: Header) -> Embedder:
    if not isinstance(header.model, VamiConfig):
        from vehreid.models.psa.network import PsaModel  # timm takes seconds to import

        return PsaModel(header.model)
    if header.kind not in _VAMI_KINDS:
        raise InputError(f"This version of vehreid knows no model of kind {header.kind!r}.")
    return _VAMI_KINDS[header.kind](header.model)


def _as_list(images: Images) -> list[ImageSource]:
    is_one_array = isinstance(images, np.ndarray) and images.ndim in (2, 3)
    if is_one_array or isinstance(images, str | os.PathLike | Image.Image):
        return [images]  # type: ignore[list-item]
    return list(images)
