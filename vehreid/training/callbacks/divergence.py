"""Stopping a run that has diverged, before it can overwrite a good checkpoint."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from vehreid.errors import InputError
from vehreid.fingerprint import incidental
from vehreid.training.stage.base import Stage

CHECK_EVERY = 50  # steps; each check makes the host wait for the device


@incidental
class StopOnDivergence(Callback):
    def __init__(self) -> None:
        self.losses: list[torch.Tensor] = []

    def on_train_batch_end(
        self, trainer: Trainer, stage: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        assert isinstance(stage, Stage)
        if batch_idx == 0:
            stage.require_settings_used()
        if outputs and "loss" in outputs:  # under manual optimisation a step need return none
            self.losses.append(outputs["loss"].reshape(()))
        if trainer.is_last_batch:  # no loss has yet shown what the last step did to the weights
            self.losses += [weights.detach().sum() for weights in stage.parameters()]
        if trainer.is_last_batch or len(self.losses) == CHECK_EVERY:
            finite, self.losses = torch.stack(self.losses).isfinite().all(), []
            if not finite:
                raise InputError(
                    f"The {stage.name} stage diverged in epoch {trainer.current_epoch + 1}: its "
                    "loss or weights are not finite. Any earlier epoch's checkpoint is kept. "
                    f"Try a lower stages.{stage.name}.lr, or trainer.precision=32-true."
                )
