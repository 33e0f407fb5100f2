"""A model file, run by PyTorch."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from vehreid.devices import full_precision, has_bf16, usable_device
from vehreid.errors import InputError
from vehreid.inference.batches import Images, Pixels
from vehreid.inference.header import refusal
from vehreid.inference.model import BATCH_SIZE, Array, Model, Trust
from vehreid.inference.model_file import read_model, read_model_header
from vehreid.inference.restoring import modules_of, restore
from vehreid.memory import images_at_once
from vehreid.models.embedder import to_images

WEIGHTS_WORTH_16_BITS = 2_000_000  # a smaller network mostly waits for its images


class TorchModel(Model):
    suffix = ".safetensors"

    def __init__(
        self, path: Path, device: str | None = None, exact: bool = False, trust: Trust = ()
    ) -> None:
        self.path = path.absolute()
        self.header, weights = read_model(path)
        try:
            network = restore(self.header, weights, trust)
        except InputError as error:
            raise refusal(path, error) from None
        self.device = usable_device(device)
        self.network = network.to(self.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        heavy = sum(map(torch.numel, weights.values())) >= WEIGHTS_WORTH_16_BITS
        # Never fp16, in which a model that was trained without it can overflow.
        self.in_bf16 = heavy and not exact and has_bf16(self.device)
        self.exact = exact

    def embed_pixels(self, pixels: Pixels, mirror: bool = False) -> Array:
        return self._run(self.network.embed_with_mirror if mirror else self.network, pixels)

    def viewpoints(self, images: Images, batch_size: int = BATCH_SIZE) -> list[str]:
        if not self.network.views:
            raise InputError(f"A {self.header.kind} model predicts no viewpoints, as VAMI does.")
        logits = self.apply(self.network.view_logits, images, batch_size)
        return [self.network.views[view] for view in logits.argmax(axis=1)]

    def attention_maps(self, images: Images, batch_size: int = BATCH_SIZE) -> Array:
        return self.apply(self.network.attention_maps, images, batch_size)

    def apply(
        self, function: Callable[[Tensor], Tensor], images: Images, batch_size: int = BATCH_SIZE
    ) -> Array:
        """Run any part of `network` over images."""
        return self._apply(partial(self._run, function), images, batch_size)

    @torch.inference_mode()
    def _run(self, function: Callable[[Tensor], Tensor], pixels: Pixels) -> Array:
        images = to_images(torch.from_numpy(pixels).to(self.device))
        whole = self.exact or self.device.type != "cpu"  # a batch's size can change the last bits
        parts = [images] if whole else images.split(images_at_once(*pixels.shape[:3]))
        with (
            full_precision() if self.exact else nullcontext(),
            torch.autocast(self.device.type, torch.bfloat16) if self.in_bf16 else nullcontext(),
        ):
            return torch.cat([function(part).float() for part in parts]).cpu().numpy()


def load_own(path: Path, device: str | None = None) -> TorchModel:
    """The model that the caller has just trained, whose code it has therefore run already."""
    return TorchModel(path, device, trust=modules_of(read_model_header(path)))
