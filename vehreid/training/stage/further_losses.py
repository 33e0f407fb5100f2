"""The losses that `stage.losses` adds to a stage's own."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from vehreid.distributed import whole_batch
from vehreid.errors import InputError
from vehreid.training.stage.settings import LossConfig


class FurtherLosses(nn.Module):
    """Each is called as `loss(embeddings, labels)`, in float32, on the batch of all ranks."""

    def __init__(self, configs: Mapping[str, LossConfig], stage: str, **sizes: int) -> None:
        """A loss with class weights, such as ArcFace, gets those of `sizes` that it asks for."""
        super().__init__()
        self.functions: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
            name: config.build(f"stages.{stage}.losses.{name}", **sizes)
            for name, config in configs.items()
        }
        self.trained = nn.ModuleList(f for f in self.functions.values() if isinstance(f, nn.Module))
        self.stage, self.called = stage, False

    def forward(self, embeddings: Tensor, vehicles: Tensor) -> dict[str, Tensor]:
        self.called = True
        with torch.autocast(embeddings.device.type, enabled=False):
            embeddings, vehicles = whole_batch(embeddings.float()), whole_batch(vehicles)
            losses = {name: loss(embeddings, vehicles) for name, loss in self.functions.items()}
        for name, loss in losses.items():
            if not isinstance(loss, Tensor) or loss.numel() != 1:
                raise InputError(
                    f"stages.{self.stage}.losses.{name} must return a tensor of one number, such "
                    "as its mean over the batch."
                )
        return {name: loss.reshape(()) for name, loss in losses.items()}
