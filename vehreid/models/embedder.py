"""What every trained model can do."""

from typing import ClassVar

import torch
from torch import Tensor, nn


class Embedder(nn.Module):
    """Maps images, (B, 3, H, W) from 0 to 1, to unit vectors."""

    kind: ClassVar[str]  # its name in a model file

    def attention_maps(self, images: Tensor) -> Tensor:
        """Where the model looks, (B, maps, h, w). A model without attention has no maps."""
        return images.new_empty(len(images), 0, 1, 1)

    def embed_with_mirror(self, images: Tensor) -> Tensor:
        return unit(self(images) + self(images.flip(3)))


def to_images(pixels: Tensor) -> Tensor:
    """Decoded bytes, (B, H, W, 3), as an embedder's input. The result is channels-last."""
    return pixels.permute(0, 3, 1, 2).to(torch.float32).div_(255)


def unit(vectors: Tensor) -> Tensor:
    return nn.functional.normalize(vectors.float(), dim=-1)
