"""Augmentation of a whole batch at once, on its device."""

import torch
from torch import Tensor, nn

from vehreid.stages.settings import PixelStageSettings

DRAWS = 13  # uniform numbers for each image


def augment(images: Tensor, chance: Tensor, settings: PixelStageSettings) -> Tensor:
    """`chance`, (B, DRAWS), decides everything, so the result does not depend on the rank."""
    framing, light, erasing = chance.split([4, 4, 5], dim=1)
    if settings.shift:
        images = reframe(images, settings.shift * (2 * framing - 1))
    if settings.jitter:
        images = relight(images, settings.jitter * (2 * light - 1))
    if settings.erase:
        images = erase(images, erasing[:, 0] < settings.erase, erasing[:, 1:])
    return images.contiguous(memory_format=torch.channels_last)


def reframe(images: Tensor, edges: Tensor) -> Tensor:
    """Move the left, top, right and bottom edges, each by its share of the side."""
    near, far = 2 * edges[:, :2] - 1, 2 * edges[:, 2:] + 1
    transform = torch.cat([torch.diag_embed((far - near) / 2), (far + near)[:, :, None] / 2], dim=2)
    grid = nn.functional.affine_grid(transform, list(images.shape), align_corners=False)
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def relight(images: Tensor, log_gains: Tensor) -> Tensor:
    """Change the exposure, and each colour by a quarter as much: colour is part of the identity."""
    gains = (log_gains[:, :1] + log_gains[:, 1:] / 4).exp()
    return (images * gains[:, :, None, None]).clamp_(max=1)


def erase(images: Tensor, chosen: Tensor, boxes: Tensor) -> Tensor:
    """Grey out a rectangle of 15 to 55% of each side. `boxes` is (B, 4), from 0 to 1."""
    sides = 0.15 + 0.4 * boxes[:, :2, None]
    starts = boxes[:, 2:, None] * (1 - sides)
    inside = []
    for axis, length in enumerate(images.shape[2:]):
        offsets = (torch.arange(length, device=images.device) + 0.5) / length - starts[:, axis]
        inside.append((offsets >= 0) & (offsets < sides[:, axis]))
    mask = chosen[:, None, None] & inside[0][:, :, None] & inside[1][:, None]
    return torch.where(mask[:, None], 0.5, images)
