"""Gradient clipping for the stages with several optimisers, where a Trainer refuses to do it."""

from pytorch_lightning import Callback, LightningModule, Trainer
from torch.optim import Optimizer

from vehreid.training.stage.base import Stage


class Clipping(Callback):
    """Each optimiser's gradients are clipped apart, just before its step."""

    def __init__(self, limit: float | None = None, algorithm: str | None = None) -> None:
        self.limit, self.algorithm = limit, algorithm

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # A fused optimiser unscales fp16's gradients inside its step, too late to clip them.
        assert isinstance(pl_module, Stage)
        pl_module.fuses_optimizers = not (self.limit or trainer.gradient_clip_val)

    def on_before_optimizer_step(
        self, trainer: Trainer, stage: LightningModule, optimizer: Optimizer
    ) -> None:
        if self.limit and not stage.automatic_optimization:
            stage.clip_gradients(optimizer, self.limit, self.algorithm)
