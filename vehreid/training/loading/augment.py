"""Augmentation of a whole batch at once, on its device."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vehreid.errors import InputError
from vehreid.training.stage.settings import PixelStageSettings, StageSettings

DRAWS = 17  # uniform numbers for each image
Transform = Callable[[Tensor], Tensor]


def augment(images: Tensor, chance: Tensor, settings: PixelStageSettings) -> Tensor:
    """`chance`, (B, DRAWS), decides everything, so the result does not depend on the rank."""
    edges, tilts, exposure, colours = (2 * chance[:, :12] - 1).split([4, 4, 1, 3], dim=1)
    erasing = chance[:, 12:]
    if settings.shift or settings.tilt:
        images = reframe(images, settings.shift * edges, settings.tilt * tilts)
    if settings.jitter or settings.cast:
        # Colour is part of the identity, so by default it changes less than exposure does.
        cast = settings.jitter / 4 + settings.cast
        images = relight(images, settings.jitter * exposure + cast * colours)
    if settings.erase:
        images = erase(images, erasing[:, 0] < settings.erase, erasing[:, 1:])
    return images.contiguous(memory_format=torch.channels_last)


def own_augmentation(settings: StageSettings, stage: str) -> Transform | None:
    if not isinstance(settings, PixelStageSettings) or settings.augmentation is None:
        return None
    return settings.augmentation.build(f"stages.{stage}.augmentation")


def augment_each(images: Tensor, transform: Transform) -> Tensor:
    """One image at a time, since torchvision would give a whole batch the same random change."""
    changed = [transform(image) for image in images]
    for image in changed:
        if not isinstance(image, Tensor) or image.shape != images.shape[1:]:
            raise InputError(
                f"stage.augmentation must take a tensor of shape {tuple(images.shape[1:])}, and "
                "return one of that shape. The size of the images is model.image_size."
            )
    return torch.stack(changed).contiguous(memory_format=torch.channels_last)


def reframe(images: Tensor, edges: Tensor, tilts: Tensor) -> Tensor:
    """Move the left, top, right and bottom edges, each by its share of the side.

    `tilts` slant the upright and the level lines, and make each of the two converge, as another
    camera's angle would.
    """
    left, top, right, bottom = edges.T[:, :, None, None]
    lean, slope, turn, pitch = tilts.T[:, :, None, None]
    y, x = (2 * _centres(length, images.device) - 1 for length in images.shape[2:])
    y = y[:, None]
    depth = 1 + turn * x + pitch * y
    across = ((1 + right - left) * x + (right + left) + lean * y) / depth
    down = ((1 + bottom - top) * y + (bottom + top) + slope * x) / depth
    grid = torch.stack([across, down], dim=3)
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def relight(images: Tensor, log_gains: Tensor) -> Tensor:
    """Scale red, green and blue. Highlights burn out, as on a sensor."""
    return (images * log_gains.exp()[:, :, None, None]).clamp_(max=1)


def erase(images: Tensor, chosen: Tensor, boxes: Tensor) -> Tensor:
    """Grey out a rectangle of 15 to 55% of each side. `boxes` is (B, 4), from 0 to 1."""
    sides = 0.15 + 0.4 * boxes[:, :2, None]
    starts = boxes[:, 2:, None] * (1 - sides)
    inside = []
    for axis, length in enumerate(images.shape[2:]):
        offsets = _centres(length, images.device) - starts[:, axis]
        inside.append((offsets >= 0) & (offsets < sides[:, axis]))
    mask = chosen[:, None, None] & inside[0][:, :, None] & inside[1][:, None]
    return torch.where(mask[:, None], 0.5, images)


def _centres(length: int, device: torch.device) -> Tensor:
    """Of the pixels along one side, from 0 to 1."""
    return (torch.arange(length, device=device) + 0.5) / length
