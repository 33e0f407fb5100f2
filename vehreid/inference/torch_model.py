"""A model file, run by PyTorch."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from vehreid.devices import full_precision, has_bf16, usable_device
from vehreid.errors import InputError
from vehreid.inference.batches import Images, Pixels
from vehreid.inference.header import Header, refusal
from vehreid.inference.model import BATCH_SIZE, Array, Model
from vehreid.inference.model_file import read_model
from vehreid.memory import images_at_once
from vehreid.methods.vami.networks.attention import AttentiveModel
from vehreid.methods.vami.networks.fnet import SingleViewModel
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.networks.real_views import RealViewsModel
from vehreid.models.architecture import VamiConfig
from vehreid.models.embedder import Embedder, to_images

WEIGHTS_WORTH_16_BITS = 2_000_000  # a smaller network mostly waits for its images

_VAMI_KINDS = {
    model.kind: model for model in (SingleViewModel, AttentiveModel, RealViewsModel, MultiViewModel)
}


class TorchModel(Model):
    suffix = ".safetensors"

    def __init__(self, path: Path, device: str | None = None, exact: bool = False) -> None:
        self.path = path.absolute()
        self.header, weights = read_model(path)
        try:
            network = _restore(self.header, weights)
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
        if not isinstance(self.architecture, VamiConfig):
            raise InputError("Only VAMI's models predict viewpoints, and this one is PSA.")
        logits = self.apply(lambda batch: self.network.fnet(batch).view_logits, images, batch_size)
        return [self.architecture.views[view] for view in logits.argmax(axis=1)]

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


def _restore(header: Header, weights: Mapping[str, Tensor]) -> Embedder:
    # Without memory, so that a header's sizes cost nothing until the weights bear them out.
    with torch.device("meta"):
        network = _build(header)
    wanted, found = _layout(network.state_dict()), _layout(weights)
    if odd := wanted ^ found:
        raise InputError(f"it does not hold the weights that its header says, as at {min(odd)[0]}")
    if any(name not in weights for name, _ in network.named_buffers()):
        network = _build(header)  # some timm networks compute buffers and never save them
    network.load_state_dict(weights, assign=True)
    return network


def _layout(weights: Mapping[str, Tensor]) -> set[tuple[str, tuple[int, ...], str]]:
    return {(name, tuple(tensor.shape), str(tensor.dtype)) for name, tensor in weights.items()}


def _build(header: Header) -> Embedder:
    if not isinstance(header.model, VamiConfig):
        from vehreid.methods.psa.network import PsaModel  # timm takes seconds to import

        return PsaModel(header.model)
    if header.kind not in _VAMI_KINDS:
        raise InputError(f"this version of vehreid knows no model of kind {header.kind!r}")
    return _VAMI_KINDS[header.kind](header.model)
