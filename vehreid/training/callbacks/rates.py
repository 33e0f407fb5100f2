"""The learning rates over a stage, by the built-in schedule or by the user's scheduler."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from vehreid.errors import InputError
from vehreid.training.callbacks.history import History
from vehreid.training.stage.optimizers import lr_factor, make_scheduler
from vehreid.training.stage.settings import StageSettings


class PlannedRates(Callback):
    """A function of progress alone, so that there is no state to resume."""

    def __init__(self, settings: StageSettings) -> None:
        self.settings = settings

    def on_train_batch_start(
        self, trainer: Trainer, stage: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if trainer.lr_scheduler_configs:  # from the user's own `configure_optimizers`
            return
        epochs = max(trainer.max_epochs or 0, 0) or self.settings.epochs
        done = trainer.current_epoch + (batch_idx + 0.5) / trainer.num_training_batches
        factor = lr_factor(self.settings, done / epochs)
        for optimizer in trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("peak_lr", group["lr"]) * factor


class ScheduledRates(Callback):
    """One scheduler for each optimiser. Lightning steps none under manual optimisation."""

    def __init__(self, settings: StageSettings, steps_per_epoch: int, history: History) -> None:
        assert settings.scheduler
        self.settings, self.config = settings, settings.scheduler
        self.steps_per_epoch, self.history = steps_per_epoch, history
        self.schedulers: list[LRScheduler] = []
        self.saved: list[dict[str, Any]] = []
        self.steps_before = 0

    def on_fit_start(self, trainer: Trainer, stage: LightningModule) -> None:
        # The optimisers still have their first rates here. A checkpoint's are restored next.
        self.schedulers = [
            make_scheduler(optimizer, self.settings, str(stage.name), self.steps_per_epoch)
            for optimizer in trainer.optimizers
        ]
        for scheduler, state in zip(self.schedulers, self.saved, strict=False):
            scheduler.load_state_dict(state)

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self.steps_before = trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self.config.interval == "step" and trainer.global_step > self.steps_before:
            self._step_by_count()

    def on_train_epoch_end(self, trainer: Trainer, stage: LightningModule) -> None:
        if self.config.interval == "epoch":
            self._step_by_count()
        row, monitor = self.history.rows[-1], self.config.monitor
        is_due = monitor.startswith("train_") or row["epoch"] % self.settings.score_every == 0
        for scheduler in self.schedulers:
            if isinstance(scheduler, ReduceLROnPlateau) and is_due:
                if monitor not in row and trainer.limit_val_batches != 1.0:
                    continue  # a debug run, which scores nothing
                if monitor not in row:
                    raise InputError(
                        f"The scheduler monitors {monitor}, but the stage has {', '.join(row)}."
                    )
                scheduler.step(row[monitor])

    def state_dict(self) -> dict[str, Any]:
        return {"schedulers": [scheduler.state_dict() for scheduler in self.schedulers]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.saved = state["schedulers"]

    def _step_by_count(self) -> None:
        for scheduler in self.schedulers:
            if not isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step()
