"""Ways to run tiny jobs and to read what they leave."""

import csv
import json
import os
import subprocess
import sys

from safetensors.torch import load_file

from vehreid.training.entry.python import compose_job
from vehreid.training.launch.hardware import choose_hardware
from vehreid.training.running.preparation import prepare

VAMI_STAGES = ["fnet", "attention", "gr_pretrain", "adversarial", "contrastive"]
STAGES = [*VAMI_STAGES, "psa", "baseline", "unlabelled"]
# On any machine, so that results can be compared bit for bit.
TINY = ["size=tiny", "logger=csv", "trainer.accelerator=cpu", "trainer.precision=32-true"]
RUN = [sys.executable, "-m", "vehreid.run"]


def with_defaults(overrides):
    by_key = {override.partition("=")[0]: override for override in [*TINY, *overrides]}
    return sorted(by_key.values(), key=lambda override: not override.startswith("-"))


def make_job(*overrides):
    return compose_job(*with_defaults(overrides))


def make_runner(*overrides):
    job = make_job(*overrides)
    return prepare(job, choose_hardware(job.trainer, 0))[0]


def set_up_stage(*overrides):
    """The requested stage and its batches, as training would start them."""
    runner = make_runner(*overrides)
    *upstream, last = runner.steps.values()
    for step in upstream:
        runner.obtain(step)
    return runner.set_up(last)


def first_batch(data):
    return data.on_after_batch_transfer(next(iter(data.train_dataloader())))


def run_command(folder, *overrides, launcher=RUN, env=None):
    """A real process, with its own store in `folder`."""
    return subprocess.run(
        [*launcher, *with_defaults([f"cache_dir={folder / 'cache'}", *overrides])],
        cwd=folder,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def history(folder, stage):
    with (folder / "history.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.pop("stage") == stage]
    return [{name: float(value) for name, value in row.items() if value} for row in rows]


def statuses(folder):
    return {name: stage["status"] for name, stage in metrics(folder)["stages"].items()}


def trained(folder):
    return [name for name, status in statuses(folder).items() if status != "reused"]


def model_bits(folder):
    weights = load_file(folder / "model.safetensors")
    return {name: tensor.numpy().tobytes() for name, tensor in weights.items()}
