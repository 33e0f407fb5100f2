"""What happened in each epoch, and which epoch's weights the stage keeps."""

import time
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from vehreid.training.callbacks.retrieval import RetrievalScores, Row
from vehreid.training.stage import Stage, Weights


class History(Callback):
    """The last epoch is kept, unless validation vehicles pick one. Test vehicles never do."""

    def __init__(self, retrieval: RetrievalScores, report: Callable[[list[Row]], None]) -> None:
        self.retrieval, self.report = retrieval, report
        self.rows: list[Row] = []
        self.best: Row = {}
        self.best_weights: Weights = {}
        self.started = 0.0

    def on_train_epoch_start(self, trainer: Trainer, stage: LightningModule) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        assert isinstance(stage, Stage)
        row = {
            "epoch": trainer.current_epoch + 1,
            "lr": trainer.optimizers[0].param_groups[-1]["lr"],
            **stage.epoch_means(),
            **self.retrieval.scores,
            "seconds": time.perf_counter() - self.started,
        }
        self.rows.append(row)
        if stage.picks_epoch and row.get("val_mAP", -1) >= self.best.get("val_mAP", 0):
            self.best, self.best_weights = row, stage.trained_weights()
        self.report(self.rows)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "best": self.best, "best_weights": self.best_weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
