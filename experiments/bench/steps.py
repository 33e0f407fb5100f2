"""Images per second of each stage of a job: under its Trainer, and as a bare step."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median
from types import SimpleNamespace
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor

from experiments.bench.jobs import make_runner
from experiments.bench.processes import in_own_process
from experiments.bench.setting import Bench, Contender
from experiments.bench.timing import Stopwatch
from vehreid.training.callbacks.rates import PlannedRates
from vehreid.training.callbacks.step_log import StepLog
from vehreid.training.loading.datamodule import StageBatches
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch
from vehreid.training.trainer import make_trainer, quiet_lightning

HALF_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}

Loop = Callable[[Stage, StageBatches, str, Stopwatch], None]
Rates = dict[tuple[Contender, str], float]  # by who ran which stage


def measure(bench: Bench, overrides: list[str]) -> Rates:
    loops: dict[Contender, Loop] = {"vehreid": under_trainer, "limit": bare}
    wanted = {who: loop for who, loop in loops.items() if who in bench.contenders}
    return in_own_process(stage_rates, wanted, overrides, bench.repeats.runs) if wanted else {}


def stage_rates(loops: dict[Contender, Loop], overrides: list[str], rounds: int) -> Rates:
    """The loops take turns, since a machine's speed can drift by more than they differ.

    Earlier stages get only the timed steps, so no time goes into training them.
    """
    runner, rates = make_runner(overrides), defaultdict(list)
    for step in runner.steps.values():
        for who, loop in [*loops.items()] * rounds:
            stage, data = runner.set_up(step)
            watch = Stopwatch(windows=1)
            loop(stage, data, runner.hardware.precision, watch)
            rates[who, step.name].append(watch.rate(step.batch.size))
        runner.weights[step.name] = stage.trained_weights()
    return {key: median(found) for key, found in rates.items()}


def under_trainer(stage: Stage, data: StageBatches, precision: str, watch: Stopwatch) -> None:
    class Timing(Callback):
        def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
            trainer.should_stop = watch.tick()

    callbacks = [StepLog(), PlannedRates(stage.settings), Timing()]
    with quiet_lightning():
        trainer = make_trainer(stage, data.device, precision, callbacks, limit_val_batches=0)
        trainer.fit_loop.max_epochs = -1
        trainer.fit(stage, datamodule=data)


def bare(stage: Stage, data: StageBatches, precision: str, watch: Stopwatch) -> None:
    """The same losses and optimisers on one loaded batch, with no logging or Lightning."""
    torch.backends.cudnn.benchmark = True  # as the Trainer has it
    loaded = data.transfer_batch_to_device(next(iter(data.train_dataloader())), data.device, 0)
    batch = data.on_after_batch_transfer(loaded)
    step = without_lightning(stage.to(data.device), HALF_TYPES.get(precision))
    step(batch)
    while not watch.tick():
        step(batch)


def without_lightning(stage: Any, half: torch.dtype | None = None) -> Callable[[Batch], Tensor]:
    """A function that takes one training step and returns its loss."""
    stage.log_losses = stage.log_means = stage.log_accuracies = lambda *_, **__: None
    optimizers = stage.train().configure_optimizers()
    stage.optimizers, stage.manual_backward = lambda: optimizers, torch.Tensor.backward
    stage.trainer = SimpleNamespace(optimizers=optimizers)  # where Lightning's toggling looks

    def step(batch: Batch) -> Tensor:
        with torch.autocast(batch.inputs.device.type, half, enabled=half is not None):
            loss = stage.training_step(batch)
        if stage.automatic_optimization:
            loss.backward()
            optimizers.step()
            optimizers.zero_grad()
        return loss

    return step
