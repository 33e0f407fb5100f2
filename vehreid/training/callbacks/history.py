"""What happened in each epoch, and which epoch's weights the stage keeps."""

import time
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from vehreid.training.callbacks.retrieval import RetrievalScores
from vehreid.training.chain.link import Row
from vehreid.training.stage.base import Stage, Weights


class History(Callback):
    """The last epoch is kept, unless validation vehicles pick one. Test vehicles never do.

    `report` gets the rows after each epoch.
    """

    def __init__(
        self, retrieval: RetrievalScores, report: Callable[[list[Row]], None] | None = None
    ) -> None:
        self.retrieval, self.report = retrieval, report
        self.rows: list[Row] = []
        self.losses: list[str] = []  # the columns that are losses
        self.best: Row = {}
        self.best_weights: Weights = {}
        self.by_vehicle: dict[float, Any] = {}  # validation scores of the best and the last epoch
        self.started = 0.0

    def on_train_epoch_start(self, trainer: Trainer, stage: LightningModule) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        assert isinstance(stage, Stage)
        means = stage.means.of_epoch()
        stage.log_dict(
            means, logger=self.retrieval.logs_to(trainer), sync_dist=True, reduce_fx="max"
        )
        row = {
            "epoch": trainer.current_epoch + 1,
            "lr": float(trainer.optimizers[0].param_groups[-1]["lr"]),
            **means,
            **self.retrieval.scores,
            "seconds": time.perf_counter() - self.started,
        }
        self.rows.append(row)
        self.losses = sorted(f"train_{name}" for name in stage.means.losses)
        # An epoch that was scored only for being the last would not count in a longer run.
        if row["epoch"] % stage.settings.score_every == 0 and self._beats_best(row, stage):
            self.best, self.best_weights = row, stage.trained_weights()
        best = self.best.get("epoch", 0)
        self.by_vehicle = {best: self.by_vehicle.get(best), row["epoch"]: self.retrieval.by_vehicle}
        if self.report:
            self.report(self.rows)

    def choose(self, stage: Stage) -> Row:
        """After the last epoch: give the stage the weights to keep, and return their row."""
        if not self.best or self._beats_best(self.rows[-1], stage):
            return self.rows[-1]
        stage.load_weights(self.best_weights)
        return self.best

    def state_dict(self) -> dict[str, Any]:
        saved = "rows", "losses", "best", "best_weights", "by_vehicle"
        return {name: vars(self)[name] for name in saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _beats_best(self, row: Row, stage: Stage) -> bool:
        return stage.picks_epoch and row.get("val_mAP", -1) >= self.best.get("val_mAP", 0)
