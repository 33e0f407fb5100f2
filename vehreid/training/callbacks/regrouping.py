"""Letting a stage say, before each epoch, which training images show one vehicle."""

from collections.abc import Callable

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from vehreid.distributed import from_first, share_first_buffers
from vehreid.errors import InputError
from vehreid.training.loading.datamodule import StageBatches
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch


class Regrouping(Callback):
    """It keeps no state: an epoch's groups follow from the checkpoint that precedes it."""

    def __init__(self, data: StageBatches) -> None:
        self.data, self.rows = data, data.table.train

    def on_train_epoch_start(self, trainer: Trainer, stage: LightningModule) -> None:
        assert isinstance(stage, Stage)

        def collect(function: Callable[[Batch], dict[str, Tensor]]) -> dict[str, Tensor]:
            def in_training_precision(batch: Batch) -> dict[str, Tensor]:
                with trainer.precision_plugin.forward_context():
                    return function(batch)

            return self.data.collect(self.rows, in_training_precision, "Regrouping")

        stage.eval()
        with torch.no_grad():
            groups = np.asarray(stage.regroup(collect))
        stage.train()
        if groups.shape != self.rows.shape or groups.dtype.kind not in "iu" or groups.min() < 0:
            raise InputError(
                f"{type(stage).__name__}.regroup must return a whole number, 0 or more, for each "
                f"of the {len(self.rows):,} training images."
            )
        self.data.follow(from_first(groups))

    def on_train_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        share_first_buffers(stage)  # so that all ranks embed alike, as they would after resuming
