"""Run as each rank, by test_ranks.py: saves what the stages and the callback do on that rank."""

import os
import sys
from pathlib import Path

import torch
from pytorch_lightning import Callback

from tests.jobs import STAGES, make_runner, set_up_stage
from tests.training.sync_batch_norm import sync_batch_norm_on_a_cpu
from vehreid.distributed import rank, world_size
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.training.callbacks.retrieval import RetrievalScores
from vehreid.training.launch.ranks import Rank
from vehreid.training.trainer import make_trainer, synchronise_batch_norms

CPU = torch.device("cpu")
OUR_JOBS = [
    *(f"stage={name}" for name in STAGES),
    "experiment=multi_view stage=attention",
    "experiment=multi_view",
    "stage=psa model.backbone.name=test_efficientnet",  # cut short, it keeps some idle weights
]
JOBS = [*OUR_JOBS, "stage=baseline loss=arcface"]  # whose library has its own ways with a GPU


class Gradients(Callback):
    """Those of the first batch, with these kinds of layer held fixed."""

    def __init__(self, fixed):
        self.fixed, self.found = fixed, {}

    def on_train_batch_start(self, trainer, stage, *_):
        for module in stage.modules():
            if isinstance(module, self.fixed):
                module.eval()

    def on_before_optimizer_step(self, trainer, stage, optimizer):
        self.found |= {n: p.grad.clone() for n, p in stage.named_parameters() if p.grad is not None}


def scoring(holder):
    return RetrievalScores(holder.table, EvaluationConfig(), to_loggers=False)


def fit(job, callbacks, batches, *overrides, synchronised=False):
    stage, data = set_up_stage(*job.split(), "stage.epochs=1", *overrides)
    # Unknown labels, spread unevenly over the ranks.
    data.table.labels["color"][::3] = -1
    if synchronised:
        synchronise_batch_norms(stage)
    trainer = make_trainer(stage, CPU, "32-true", callbacks(data))
    trainer.limit_train_batches = batches
    trainer.fit(stage, datamodule=data)
    return stage


def gradients(job):
    watcher = Gradients(torch.nn.BatchNorm1d | torch.nn.BatchNorm2d | torch.nn.Dropout)
    fit(job, lambda _: [watcher], 1, "stage.lr=1e-12")  # so that D's step leaves G's loss alone
    return watcher.found


def with_live_batch_norms(job):
    """The gradients, and the running statistics after that step."""
    watcher = Gradients(torch.nn.Dropout)
    with sync_batch_norm_on_a_cpu():
        stage = fit(job, lambda _: [watcher], 1, "stage.lr=1e-12", synchronised=world_size() > 1)
    return watcher.found | dict(stage.named_buffers())


def scores(prime_sized):
    runner = make_runner(*prime_sized)
    for step in runner.steps.values():
        runner.obtain(step, lambda _: None)
    callback = scoring(runner)
    _, data = runner.set_up(step)
    stage = runner.finished(step.name)
    for buffer in stage.model.discriminator.buffers():
        buffer += rank()  # drifted apart, as unsynchronised BatchNorms do
    make_trainer(stage, CPU, "32-true", [callback]).validate(stage, datamodule=data, verbose=False)
    return callback.scores


def probe(*prime_sized):
    return {
        "gradients": {job: gradients(job) for job in JOBS},
        "synchronised": {job: with_live_batch_norms(job) for job in JOBS},
        "weights": {job: fit(job, lambda d: [scoring(d)], 3).state_dict() for job in JOBS},
        "scores": scores(prime_sized),
    }


if __name__ == "__main__":
    folder, number, of = Path(sys.argv[1]), int(os.environ["NUMBER"]), int(os.environ["OF"])
    Rank(number, of, number, (folder / "rendezvous").as_uri()).join_others(on_gpus=False)
    torch.save(probe(*sys.argv[2:]), folder / f"{number}.pt")
