"""Run as each rank, by test_ranks.py: saves what the stages and the callback do on that rank."""

import os
import sys
from pathlib import Path

import torch
from pytorch_lightning import Callback

from tests.jobs import STAGES, make_runner, set_up_stage
from vehreid.distributed import rank
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.training.callbacks.retrieval import RetrievalScores
from vehreid.training.launch.ranks import Rank
from vehreid.training.trainer import make_trainer

CPU = torch.device("cpu")
JOBS = [
    *(f"stage={name}" for name in STAGES),
    "experiment=multi_view stage=attention",
    "experiment=multi_view",
    "stage=psa model.backbone.name=test_efficientnet",  # cut short, it keeps some idle weights
]


class Gradients(Callback):
    """Those of the first batch, with BatchNorm and dropout held fixed."""

    def __init__(self):
        self.found = {}

    def on_train_batch_start(self, trainer, stage, *_):
        for module in stage.modules():
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm | torch.nn.Dropout):
                module.eval()

    def on_before_optimizer_step(self, trainer, stage, optimizer):
        self.found |= {n: p.grad.clone() for n, p in stage.named_parameters() if p.grad is not None}


def scoring(holder):
    return RetrievalScores(holder.table, EvaluationConfig(), to_loggers=False)


def fit(job, callbacks, batches, *overrides):
    stage, data = set_up_stage(*job.split(), "stage.epochs=1", *overrides)
    # Unknown labels, spread unevenly over the ranks.
    data.table.labels["color"][::3] = -1
    trainer = make_trainer(stage, CPU, "32-true", callbacks(data))
    trainer.limit_train_batches = batches
    trainer.fit(stage, datamodule=data)
    return stage


def gradients(job):
    watcher = Gradients()
    fit(job, lambda _: [watcher], 1, "stage.lr=1e-12")  # so that D's step leaves G's loss alone
    return watcher.found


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
        "weights": {job: fit(job, lambda d: [scoring(d)], 3).state_dict() for job in JOBS},
        "scores": scores(prime_sized),
    }


if __name__ == "__main__":
    folder, number, of = Path(sys.argv[1]), int(os.environ["NUMBER"]), int(os.environ["OF"])
    Rank(number, of, number, (folder / "rendezvous").as_uri()).join_others(on_gpus=False)
    torch.save(probe(*sys.argv[2:]), folder / f"{number}.pt")
