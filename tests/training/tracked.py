"""A toy stage that logs through a real job's tracker and a real Trainer."""

from contextlib import contextmanager, suppress

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.loggers import Logger
from torch.utils.data import DataLoader

from tests.jobs import make_job
from vehreid.training.running.folder import JobFolder
from vehreid.training.tracking.tracker import open_tracker

BATCHES = 2  # in an epoch
RESULT = {"mAP": 0.5, "val_mAP": 0.25, "cmc": [0.5, 1.0], "protocol": "image_to_image"}


class Recorder(Logger):
    """A user's logger, which takes nothing once it is finalised."""

    calls = []  # noqa: RUF012
    name = "recorder"

    def __init__(self, save_dir, run: str = "same", every: int = 1):
        super().__init__()
        self.run, self.finalised = run, False
        self.calls.append(("made", save_dir, every))

    @property
    def version(self):
        return self.run

    def log_hyperparams(self, params):
        self.calls.append(("settings", params))

    def log_metrics(self, metrics, step=None):
        assert not self.finalised
        self.calls.append(("values", metrics, step))

    def finalize(self, status):
        self.finalised = True
        self.calls.append(("finalised", status))


class Toy(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))

    def training_step(self, batch):
        self.log("mine", batch)
        return self.weight * batch

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.125)


def fit_toy(loggers, *callbacks):
    quiet = dict.fromkeys(["enable_checkpointing", "enable_progress_bar", "enable_model_summary"])
    trainer = Trainer(
        accelerator="cpu",
        logger=loggers,
        callbacks=list(callbacks),
        max_epochs=1,
        log_every_n_steps=1,
        **quiet,
    )
    trainer.fit(Toy(), DataLoader(torch.tensor([10.0, 20.0]), batch_size=None))


@contextmanager
def tracking(folder, *overrides, key="key", sweep=None, **statuses):
    job = make_job(*overrides).model_copy(update={"sweep": sweep})
    with open_tracker(job, JobFolder(folder, key), statuses) as tracker:
        yield tracker


def rows(epochs):
    return [{"epoch": epoch, "loss": -epoch} for epoch in range(1, epochs + 1)]


def log_stage(tracker, stage, steps):
    """As a stage does that runs `steps`, having restored the epochs before them."""
    loggers = tracker.loggers(stage)
    for step in steps:
        for logger in loggers:
            logger.log_metrics({"loss": 10 * step}, step=step)
        if step % BATCHES == 0:
            tracker.log_epochs(stage, rows(step // BATCHES))


def log_result(tracker, **more):
    tracker.log_result(RESULT | more, None, (np.zeros(0), np.zeros(0)))


def fail_and_resume(folder, *overrides):
    """Stage `b` fails after step 3, and starts again from its first epoch's end. The finished job
    is then run once more."""
    with suppress(ZeroDivisionError), tracking(folder, *overrides) as tracker:
        log_stage(tracker, "a", [1, 2])
        log_stage(tracker, "b", [1, 2, 3])
        raise ZeroDivisionError("the cause")
    for steps in ([3, 4], []):
        with tracking(folder, *overrides, a="reused", b="resumed", c="trained") as tracker:
            tracker.log_epochs("a", rows(1))
            log_stage(tracker, "b", steps)
            tracker.log_epochs("b", rows(2))
            log_result(tracker)
