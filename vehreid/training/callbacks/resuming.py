"""What it takes for a stopped stage to go on as if it had never stopped."""

from pathlib import Path

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from vehreid.training.launch.signals import exit_on_signals


class Resumable(Callback):
    """Each epoch draws its noise from a seed of its own, and ends with a checkpoint."""

    def __init__(self, checkpoint: Path, seed: int) -> None:
        self.checkpoint, self.seed = checkpoint, seed

    def on_train_start(self, trainer: Trainer, stage: LightningModule) -> None:
        # Lightning's own handler exits with 0 on SIGTERM, and can hang the other ranks.
        exit_on_signals()

    def on_train_epoch_start(self, trainer: Trainer, stage: LightningModule) -> None:
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)))

    def on_train_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        trainer.save_checkpoint(self.checkpoint, weights_only=False)
