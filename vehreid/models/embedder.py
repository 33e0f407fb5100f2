"""What every trained model can do."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from vehreid.fingerprint import incidental

Embeddings = dict[str, Callable[[Tensor], Tensor]]  # functions of images, by title


class Embedder(nn.Module):
    """Maps images, (B, 3, H, W) from 0 to 1, to unit vectors.

    Its constructor takes the architecture alone, since that is all that a model file holds.
    Write either `forward`, or both `trunk` and `embed_maps`.
    """

    views: tuple[str, ...] = ()  # the viewpoints that `view_logits` tells apart

    def forward(self, images: Tensor) -> Tensor:
        return self.embed_maps(self.trunk()(images))

    def trunk(self) -> nn.Module:
        """The part from images to maps. While it is frozen, training can cache its maps."""
        raise NotImplementedError(f"{type(self).__name__} has no trunk.")

    def embed_maps(self, maps: Tensor) -> Tensor:
        """The rest of the model, after the trunk."""
        raise NotImplementedError(f"{type(self).__name__} has no embed_maps.")

    def embed_with_mirror(self, images: Tensor) -> Tensor:
        return unit(self(images) + self(images.flip(3)))

    def view_logits(self, images: Tensor) -> Tensor:
        """(B, views). Training uses them to label the images that lack a viewpoint."""
        return images.new_empty(len(images), 0)

    def attention_maps(self, images: Tensor) -> Tensor:
        """Where the model looks, (B, maps, h, w). A model without attention has no maps."""
        return images.new_empty(len(images), 0, 1, 1)

    @incidental
    def embeddings_to_plot(self) -> Embeddings:
        """For a report: the model itself, perhaps after what it starts from."""
        return {"The model's embedding": self}


def to_images(pixels: Tensor) -> Tensor:
    """Decoded bytes, (B, H, W, 3), as an embedder's input. The result is channels-last."""
    return pixels.permute(0, 3, 1, 2).to(torch.float32).div_(255)


def unit(vectors: Tensor) -> Tensor:
    return nn.functional.normalize(vectors.float(), dim=-1)


@torch.no_grad()
def on_blank_images(network: nn.Module, size: tuple[int, int]) -> Any:
    """What a network gives for two grey images, for its shape. Its state is left as it was."""
    modes = {module: module.training for module in network.modules()}
    try:
        return network.eval()(torch.full((2, 3, *size), 0.6))
    finally:
        for module, mode in modes.items():
            module.training = mode
