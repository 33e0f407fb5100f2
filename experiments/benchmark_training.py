"""Images per second of each stage under its Trainer, beside its bare step on one loaded batch.

    python -m experiments.benchmark_training [OVERRIDES]

The overrides are those of `python -m vehreid.run`, such as `size=paper` or `stage=psa`. Earlier
stages get only the timed steps, so no time goes into training them.
"""

import sys
import time
import warnings
from itertools import pairwise
from statistics import median
from typing import Any

import torch
from hydra import compose, initialize_config_module
from pytorch_lightning import Callback

from vehreid.report.comparison_table import to_markdown
from vehreid.stages.base import Batch
from vehreid.training.fit import make_trainer
from vehreid.training.from_hydra import typed_job
from vehreid.training.hardware import Hardware, choose_hardware
from vehreid.training.preparation import prepare

WARM_UP, TIMED = 3, 20  # steps
HALF_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


class Stopwatch(Callback):
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.times: list[float] = []

    def on_train_batch_end(self, *_: Any) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())

    def seconds_per_step(self) -> float:
        return median(b - a for a, b in pairwise(self.times[WARM_UP:]))


def bare_step(stage: Any, batch: Batch, hardware: Hardware) -> float:
    """Seconds for the stage's own losses and optimisers, with no loading, logging or Lightning."""
    stage.log_means = stage.log_accuracies = lambda *_, **__: None
    optimizers = stage.to(hardware.device).train().configure_optimizers()
    stage.optimizers, stage.manual_backward = lambda: optimizers, torch.Tensor.backward
    half, watch = HALF_TYPES.get(hardware.precision), Stopwatch(hardware.device)
    for _ in range(WARM_UP + TIMED):
        with torch.autocast(hardware.device.type, half, enabled=half is not None):
            loss = stage.training_step(batch)
        if stage.automatic_optimization:
            loss.backward()
            optimizers.step()
            optimizers.zero_grad()
        watch.on_train_batch_end()
    return watch.seconds_per_step()


def main() -> None:
    warnings.simplefilter("ignore")
    with initialize_config_module("vehreid.conf", version_base="1.3"):
        job = typed_job(compose("config", sys.argv[1:]))
    hardware = choose_hardware(job.trainer, local_rank=0)
    runner = prepare(job, hardware)

    table = [["stage", "images/s", "bare step", "share"]]
    for step in runner.steps.values():
        stage, data = runner.set_up(step)
        watch = Stopwatch(hardware.device)
        trainer = make_trainer(stage, hardware.device, hardware.precision, [watch])
        trainer.limit_train_batches, trainer.limit_val_batches = WARM_UP + TIMED, 0
        trainer.fit_loop.max_epochs = 1
        trainer.fit(stage, datamodule=data)

        loaded = data.transfer_batch_to_device(
            next(iter(data.train_dataloader())), hardware.device, 0
        )
        bare = bare_step(stage, data.on_after_batch_transfer(loaded), hardware)
        rates = [step.batch.size / seconds for seconds in (watch.seconds_per_step(), bare)]
        table.append([step.name, *(f"{rate:,.1f}" for rate in rates), f"{rates[0] / rates[1]:.0%}"])
        runner.weights |= stage.trained_weights()
    print(to_markdown(table), end="")


if __name__ == "__main__":
    main()
