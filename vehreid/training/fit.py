"""Training one stage with Lightning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback

from vehreid.errors import InputError
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.training.callbacks.clipping import Clipping
from vehreid.training.callbacks.divergence import StopOnDivergence
from vehreid.training.callbacks.history import History
from vehreid.training.callbacks.rates import PlannedRates, ScheduledRates
from vehreid.training.callbacks.regrouping import Regrouping
from vehreid.training.callbacks.resuming import EpochSeeds, Resumable
from vehreid.training.callbacks.retrieval import RetrievalScores
from vehreid.training.callbacks.step_log import StepLog
from vehreid.training.chain.link import Row, Trained
from vehreid.training.loading.datamodule import StageBatches
from vehreid.training.stage.base import Stage
from vehreid.training.trainer import make_trainer, quiet_lightning

LOG_EVERY = 50  # steps, or once an epoch if that is shorter


@dataclass(frozen=True)
class Controls:
    """What a job adds to a stage's own settings."""

    evaluation: EvaluationConfig
    precision: str
    arguments: dict[str, Any] = field(default_factory=dict)  # of the Trainer
    callbacks: Sequence[Callback] = ()
    report: Callable[[list[Row]], None] | None = None  # gets the history after each epoch


def stage_callbacks(data: StageBatches, controls: Controls) -> tuple[list[Callback], History]:
    """All that a Trainer needs in order to train and score a stage, in the order to run them."""
    settings, arguments = data.stage.settings, controls.arguments
    retrieval = RetrievalScores(data.table, controls.evaluation, to_loggers=not controls.report)
    history = History(retrieval, controls.report)
    steps = _steps_per_epoch(data, controls)
    callbacks = [
        EpochSeeds(data.seed),
        StopOnDivergence(),
        retrieval,
        history,
        *[Regrouping(data)] * data.stage.regroups(),
        StepLog(),  # it sees each step's rate before a scheduler moves it on
        ScheduledRates(settings, steps, history) if settings.scheduler else PlannedRates(settings),
        Clipping(arguments.get("gradient_clip_val"), arguments.get("gradient_clip_algorithm")),
        *controls.callbacks,
    ]
    return callbacks, history


def fit(stage: Stage, data: StageBatches, controls: Controls, checkpoint: Path) -> Trained:
    """Train, from `checkpoint` if it exists, and leave `stage` with the weights to keep."""
    callbacks, history = stage_callbacks(data, controls)
    arguments = {"log_every_n_steps": min(LOG_EVERY, _steps_per_epoch(data, controls))}
    if not len(data.val_dataloader()):
        arguments["limit_val_batches"] = 0
    with quiet_lightning():
        trainer = make_trainer(
            stage,
            data.device,
            controls.precision,
            [*callbacks, Resumable(checkpoint)],
            **arguments | controls.arguments,
        )
        trainer.fit(stage, datamodule=data, ckpt_path=checkpoint if checkpoint.exists() else None)

    if not history.rows:
        raise InputError(f"With these trainer settings, the {stage.name} stage took no step.")
    kept = history.choose(stage)
    stage.to(data.device).eval()
    stage.conclude(partial(data.collect, data.table.train, description="Finishing"))
    notes = {
        "losses": history.losses,
        "protocol": controls.evaluation.protocol_for(data.table.dataset),
        "val_by_vehicle": history.by_vehicle.get(kept["epoch"]),
    }
    return Trained(stage.trained_weights(), history.rows, kept, notes)


def _steps_per_epoch(data: StageBatches, controls: Controls) -> int:
    batches: int = controls.arguments.get("accumulate_grad_batches", 1)
    return -(-len(data.train_dataloader()) // batches)
