"""Losses, learning rates and gradient norms, every few steps. In between, nothing waits."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.optim import Optimizer

from vehreid.fingerprint import incidental
from vehreid.training.stage.base import Stage


@incidental
class StepLog(Callback):
    def __init__(self) -> None:
        self.is_due = self.steps_soon = False
        self.norms: dict[str, Tensor] = {}

    def on_train_batch_start(
        self, trainer: Trainer, stage: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        # Lightning's own count of steps, on which it writes what was logged.
        batches = trainer.accumulate_grad_batches
        per_epoch = -(-trainer.num_training_batches // batches)
        step = trainer.current_epoch * per_epoch + batch_idx // batches + 1
        every = vars(trainer)["log_every_n_steps"]  # which Lightning sets but does not declare
        self.is_due = bool(trainer.loggers and every) and step % every == 0
        # A stage that accumulates by itself may not step in the batch that is logged.
        self.steps_soon = bool(every) and -step % every < getattr(stage, "batches_per_step", 1)

    def on_before_optimizer_step(
        self, trainer: Trainer, stage: LightningModule, optimizer: Optimizer
    ) -> None:
        if self.steps_soon and trainer.loggers:
            self.norms[f"grad_norm{_suffix(trainer, optimizer)}"] = _norm(trainer, optimizer)

    def on_train_batch_end(
        self, trainer: Trainer, stage: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        assert isinstance(stage, Stage)
        if stage.automatic_optimization and outputs:  # Lightning has divided it for accumulation
            stage.log_losses(loss=outputs["loss"] * trainer.accumulate_grad_batches)
        if self.is_due:
            values = {f"{name}_step": value for name, value in stage.means.latest().items()}
            stage.log_dict(values | _rates(trainer) | self.norms, batch_size=1)


def _suffix(trainer: Trainer, optimizer: Optimizer) -> str:
    return f"_{trainer.optimizers.index(optimizer)}" if len(trainer.optimizers) > 1 else ""


def _rates(trainer: Trainer) -> dict[str, float]:
    return {
        f"lr{_suffix(trainer, optimizer)}_group_{number}": float(group["lr"])
        for optimizer in trainer.optimizers
        for number, group in enumerate(optimizer.param_groups)
    }


def _norm(trainer: Trainer, optimizer: Optimizer) -> Tensor:
    """Before any clipping."""
    weights = [each for group in optimizer.param_groups for each in group["params"]]
    norm = torch.nn.utils.get_total_norm([each.grad for each in weights if each.grad is not None])
    scaler = getattr(trainer.precision_plugin, "scaler", None)
    if scaler and optimizer.defaults.get("fused"):  # its gradients are still scaled for fp16
        norm = norm / scaler.scale(torch.ones_like(norm))
    return norm
