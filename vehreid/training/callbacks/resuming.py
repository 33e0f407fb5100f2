"""What it takes for a stopped stage to go on as if it had never stopped."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from vehreid.fingerprint import incidental
from vehreid.training.launch.signals import exit_on_signals


def seed_generators(seed: int) -> None:
    """All three, since a user's code may draw from any."""
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)


class EpochSeeds(Callback):
    """Each epoch draws its noise from a seed of its own."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, stage: LightningModule) -> None:
        seed_generators(hash((self.seed, trainer.current_epoch, trainer.global_rank)))


@incidental
class Resumable(Checkpoint):
    """Each epoch ends with a checkpoint. Lightning runs a `Checkpoint` after the others."""

    def __init__(self, path: Path) -> None:
        self.path, self.stopped_early = path, False

    def on_fit_start(self, trainer: Trainer, stage: LightningModule) -> None:
        trainer.should_stop = self.stopped_early

    def on_train_start(self, trainer: Trainer, stage: LightningModule) -> None:
        # Lightning's own handler exits with 0 on SIGTERM, and can hang the other ranks.
        exit_on_signals()

    def on_train_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        self.stopped_early = trainer.should_stop
        trainer.save_checkpoint(self.path, weights_only=False)

    def on_save_checkpoint(
        self, trainer: Trainer, stage: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # A user's scheduler may leave NumPy numbers, which only unpickling could read back.
        for part in ("optimizer_states", "callbacks"):
            checkpoint[part] = apply_to_collection(checkpoint[part], np.generic, np.generic.item)

    def state_dict(self) -> dict[str, Any]:
        return {"stopped_early": self.stopped_early}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
