"""Exact retrieval scores at the end of each epoch."""

from typing import Any

import numpy as np
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from vehreid.distributed import from_first, rank, share_first_buffers
from vehreid.inference.evaluation import EvaluationConfig, held_out_splits, score_split
from vehreid.training.chain.link import Row
from vehreid.training.loading.gathering import RowResults
from vehreid.training.loading.table import ImageTable
from vehreid.training.stage.batch import Batch


class RetrievalScores(Callback):
    """Logs mAP, CMC, mINP and cross-view mAP of the validation and the test vehicles.

    A stage's `validation_step` returns each image's "embedding". Anything else that it returns
    per image is averaged over each split, leaving out NaN.
    """

    def __init__(self, table: ImageTable, config: EvaluationConfig, to_loggers: bool) -> None:
        self.table, self.config, self.to_loggers = table, config, to_loggers
        self.results = RowResults()
        self.scores: Row = {}  # of the current epoch
        self.by_vehicle: Any = None  # its validation scores, on the first rank

    def on_train_epoch_start(self, trainer: Trainer, stage: LightningModule) -> None:
        self.scores, self.by_vehicle = {}, None
        if trainer.current_epoch + 1 == trainer.max_epochs:
            trainer.check_val_every_n_epoch = 1  # the last epoch is always scored

    def on_validation_start(self, trainer: Trainer, stage: LightningModule) -> None:
        share_first_buffers(stage)

    def on_validation_batch_end(
        self, trainer: Trainer, stage: LightningModule, outputs: Any, batch: Batch, *_: Any
    ) -> None:
        self.results.update(batch.rows, outputs)

    def on_validation_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        results = self.results.on_first_rank()
        self.results.reset()
        self.scores = from_first(self._score(results) if rank() == 0 else {})
        stage.log_dict(self.scores, logger=self.logs_to(trainer), sync_dist=True, reduce_fx="max")

    def logs_to(self, trainer: Trainer) -> bool:
        """A job's tracker gives the loggers each epoch's row itself, on an axis of epochs."""
        return self.to_loggers and bool(trainer.loggers)

    def _score(self, results: dict[str, Tensor]) -> Row:
        table = self.table
        scores: Row = {}
        first = len(table.train)  # the results start after the training rows
        embeddings = results.pop("embedding").float().numpy()
        if len(embeddings) < len(table.paths) - first:
            return {}  # a sanity check, or limit_val_batches: part of a gallery would flatter
        rows = {"test": (table.query, table.gallery), "val": (table.val, table.val)}
        for split in held_out_splits(table.dataset):
            query, gallery = (part - first for part in rows[split])
            vectors = embeddings[query], embeddings[gallery]
            scored = score_split(table.dataset, split, *vectors, self.config)
            if split == "val":
                self.by_vehicle = scored.by_vehicle()
            found = scored.summary()
            both = np.union1d(query, gallery)
            found |= {
                name: values[both].float().nanmean().item() for name, values in results.items()
            }
            scores |= {
                f"{split}_{k}": v for k, v in found.items() if v is not None and not np.isnan(v)
            }
        return scores
