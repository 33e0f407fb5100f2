"""Exact retrieval scores at the end of each epoch."""

from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from vehreid.data.records import Records
from vehreid.data.sampling import Rows
from vehreid.distributed import from_first, rank
from vehreid.inference.evaluation import score_embeddings
from vehreid.training.loading.gathering import RowResults
from vehreid.training.loading.table import ImageTable
from vehreid.training.stage import Batch

Row = dict[str, float]  # named figures of one epoch


class RetrievalScores(Callback):
    """Logs mAP, CMC, mINP and cross-view mAP of the validation and the test vehicles.

    A stage's `validation_step` returns each image's "embedding". Anything else that it returns
    per image is averaged over each split, leaving out NaN.
    """

    def __init__(self, table: ImageTable) -> None:
        self.table = table
        self.results = RowResults()
        self.scores: Row = {}  # of the current epoch

    def on_train_epoch_start(self, trainer: Trainer, stage: LightningModule) -> None:
        self.scores = {}
        if trainer.current_epoch + 1 == trainer.max_epochs:
            trainer.check_val_every_n_epoch = 1  # the last epoch is always scored

    def on_validation_start(self, trainer: Trainer, stage: LightningModule) -> None:
        # Unsynchronised BatchNorms drift apart, and rank 0's are the ones that get saved.
        if trainer.world_size > 1:
            for buffer in stage.buffers():
                torch.distributed.broadcast(buffer, src=0)

    def on_validation_batch_end(
        self, trainer: Trainer, stage: LightningModule, outputs: Any, batch: Batch, *_: Any
    ) -> None:
        self.results.update(batch.rows, outputs)

    def on_validation_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        results = self.results.on_first_rank()
        self.results.reset()
        self.scores = from_first(self._score(results) if rank() == 0 else {})
        stage.log_dict(self.scores, sync_dist=True, reduce_fx="max")

    def _score(self, results: dict[str, Tensor]) -> Row:
        table, dataset = self.table, self.table.dataset
        first = len(table.train)  # the results start after the training rows
        embeddings = results.pop("embedding").numpy()

        def score(split: str, query: Rows, gallery: Rows, records: tuple[Records, Records]) -> Row:
            vectors = embeddings[query - first], embeddings[gallery - first]
            found = score_embeddings(*vectors, *records, dataset.protocol).summary()
            rows = np.union1d(query, gallery) - first
            found |= {name: values[rows].nanmean().item() for name, values in results.items()}
            return {
                f"{split}_{k}": v for k, v in found.items() if v is not None and not np.isnan(v)
            }

        scores = score("test", table.query, table.gallery, (dataset.query, dataset.gallery))
        if len(table.val):
            scores |= score("val", table.val, table.val, (dataset.val, dataset.val))
        return scores
