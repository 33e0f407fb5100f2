"""Time to fast-reid's final mAP on real crops, start-up included"""

import json
from functools import cache
from pathlib import Path

import timm
import torch

from experiments.bench import fast_reid, networks
from experiments.bench.jobs import within
from experiments.bench.processes import python
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render
from experiments.bench.timing import now, seconds_of
from vehreid.job_files import METRICS

OURS = ["stage=psa", "size=small"]
# Its bag of tricks, with the schedule cut from 120 epochs to 20. A vehicle has only two images.
PEER: fast_reid.Settings = {
    "DATALOADER.NUM_INSTANCE": 2,
    "SOLVER.IMS_PER_BATCH": 64,
    "SOLVER.MAX_EPOCH": 20,
    "SOLVER.WARMUP_ITERS": 18,
    "SOLVER.STEPS": [14],
}


def measure(bench: Bench) -> str:
    if bench.street is None:
        return "Not measured: it needs --street.\n"
    ours = peer = None
    notes = []
    if "vehreid" in bench.contenders:
        ours, output = train_ours(bench)
        metrics = json.loads((output / METRICS).read_text())
        training = sum(stage["training_seconds"] for stage in metrics["stages"].values())
        notes.append(outcome(f"vehreid (`{' '.join(OURS)}`)", metrics["mAP"], training))
    if bench.fast_reid and "fast-reid" in bench.contenders:
        peer, trained = train_peer(bench, bench.street)
        notes.append(outcome(f"fast-reid ({networks.SMALL})", *trained))
    return render([Line("The whole command, with a cold cache", "s", ours, peer)], *notes)


@cache
def train_ours(bench: Bench) -> tuple[float, Path]:
    """The seconds that the command takes, and its output folder."""

    def train() -> tuple[float, Path]:
        folder = bench.new_folder()
        job = *within(folder, bench.street), *OURS
        return seconds_of(python, "-m", "vehreid.run", *job), folder / "output"

    return bench.repeats.median_run(train)


def train_peer(bench: Bench, labels: Path) -> tuple[float, fast_reid.Trained]:
    settings = networks.SMALL.peer_settings() | pretrained(bench.new_folder()) | PEER

    def train() -> tuple[float, fast_reid.Trained]:
        started = now()
        trained = bench.run_peer(fast_reid.train, labels, bench.new_folder(), settings)
        assert trained
        return now() - started, trained

    return bench.repeats.median_run(train)


def pretrained(folder: Path) -> fast_reid.Settings:
    """The weights that vehreid starts from, in a file that fast-reid can read."""
    file = folder / "backbone.pth"
    torch.save(timm.create_model(networks.SMALL.timm_name, pretrained=True).state_dict(), file)
    return {"MODEL.BACKBONE.PRETRAIN": True, "MODEL.BACKBONE.PRETRAIN_PATH": str(file)}


def outcome(who: str, mean_ap: float, training_seconds: float) -> str:
    return f"{who}: {100 * mean_ap:.1f} mAP, with {training_seconds:.0f} s in training itself."
