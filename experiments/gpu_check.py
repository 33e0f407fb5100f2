"""Hold every stage on the GPU against the CPU's results, and time it beside a plain loop."""

import argparse
import csv
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import nn

import vehreid
from experiments.bench import plain, steps
from experiments.bench.jobs import within
from experiments.bench.photos import VERI_SIDE, write_dataset
from experiments.bench.table import Line, render
from vehreid.report.formats import to_markdown

JOBS = {
    "stage=contrastive": ("fnet", "attention", "gr_pretrain", "adversarial", "contrastive"),
    "experiment=multi_view": ("fnet", "attention", "adversarial"),
    "stage=psa": ("psa",),
    "stage=baseline": ("baseline",),
}
# The largest relative difference in any loss or gradient norm. Training may use TF32.
TOLERANCES = {"32-true": 0.05, "bf16-mixed": 0.2, "16-mixed": 0.2}
SMALL = 0.05  # a value counts as at least this large, so that noise round zero is no difference
TIMED_IMAGES = 2560

Figures = dict[tuple[str, str], float]  # by stage and name


class Comparison(NamedTuple):
    job: str
    stage: str
    devices: int
    precision: str
    worst: str  # the figure that differs most
    difference: float

    @property
    def agrees(self) -> bool:
        return self.difference <= TOLERANCES[self.precision]


class FixedNorms(Callback):
    """For CPU ranks, which do not synchronise their BatchNorms as GPUs do."""

    def on_train_batch_start(self, trainer: Trainer, stage: LightningModule, *_: Any) -> None:
        for module in stage.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()


def compare(
    job: str, accelerator: str, devices: int, precision: str, most_devices: int, scratch: Path
) -> Iterator[Comparison]:
    """A few steps of each stage, with nothing drawn at random on the device."""
    batch = 8 * most_devices
    common = [job, "size=tiny", "logger=csv", f"cache_dir={scratch}/cache"]
    common += [f"synthetic.train_vehicles={batch // 2}", "+trainer.log_every_n_steps=1"]
    # At usual rates, the small differences of one step would grow in the next.
    for name in JOBS[job]:
        settings = "epochs=1", "lr=1e-6", f"batch_size={batch}"
        common += [f"stages.{name}.{setting}" for setting in settings]
    common += ["model.generator.dropout=0" if "fnet" in JOBS[job] else "stage.backbone_lr=1e-6"]
    if accelerator == "cpu" and most_devices > 1:
        common += ["+callbacks.norms._target_=experiments.gpu_check.FixedNorms"]
    common += [f"retrain=[{','.join(JOBS[job])}]"]

    expected = _figures(tuple(common), "cpu", 1, "32-true", scratch)
    found = _figures(tuple(common), accelerator, devices, precision, scratch)
    for stage in JOBS[job]:
        differences = {
            name: abs(found[stage, name] - value) / max(abs(value), SMALL)
            for (of, name), value in expected.items()
            if of == stage
        }
        # NaN is the worst of all.
        worst = max(
            differences,
            key=lambda name: (differences[name] != differences[name], differences[name]),
        )
        yield Comparison(job, stage, devices, precision, worst, differences[worst])


@cache
def _figures(
    overrides: tuple[str, ...], accelerator: str, devices: int, precision: str, scratch: Path
) -> Figures:
    hardware = {"accelerator": accelerator, "devices": devices, "precision": precision}
    where = [f"trainer.{name}={value}" for name, value in hardware.items()]
    folder = vehreid.train(*overrides, *where, f"output_dir={tempfile.mkdtemp(dir=scratch)}").folder
    figures: Figures = {}
    for row in _rows(folder / "history.csv"):
        losses = (name for name in row if name.endswith("loss") and row[name])
        figures |= {(row["stage"], name): float(row[name]) for name in losses}
    for stage in JOBS[overrides[0]]:
        for row in _rows(next(folder.glob(f"logs/{stage}/*/metrics.csv"))):
            norms = (name for name in row if name.startswith("grad_norm") and row[name])
            figures |= {
                (stage, f"{name} at step {row['step']}"): float(row[name]) for name in norms
            }
    return figures


def _rows(file: Path) -> list[dict[str, str]]:
    with file.open(newline="", encoding="utf-8") as text:
        return list(csv.DictReader(text))


def speeds(job: str, size: str, images: int, scratch: Path) -> Iterator[Line]:
    """On one device, with random weights."""
    labels = write_dataset(scratch, images, VERI_SIDE)
    overrides = [job, f"size={size}", "model.backbone.pretrained=false", *within(scratch, labels)]
    ours = steps.stage_rates({"vehreid": steps.under_trainer}, overrides, rounds=1)
    for name, rate in plain.stage_rates(JOBS[job], overrides, windows=2).items():
        yield Line(f"{name}, {size}", "images/s", ours["vehreid", name], plain=rate)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments.gpu_check", description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--cpu", type=int, metavar="RANKS", help="rehearse on CPU processes")
    options = parser.parse_args(arguments)
    count = options.cpu or torch.cuda.device_count()
    if not count:
        parser.error("PyTorch sees no GPU. To try this script without one, give --cpu 2.")
    accelerator, size = ("cpu", "tiny") if options.cpu else ("cuda", "paper")
    halves = ["bf16-mixed"] if options.cpu or torch.cuda.is_bf16_supported(False) else []
    halves += ["16-mixed"] * (not options.cpu)
    trials = dict.fromkeys([(1, "32-true"), *((1, half) for half in halves), (count, "32-true")])

    comparisons: list[Comparison] = []
    lines: list[Line] = []
    with tempfile.TemporaryDirectory(prefix="vehreid-gpu-check-") as folder:
        for job in options.jobs:
            for devices, precision in trials:
                comparisons += compare(job, accelerator, devices, precision, count, Path(folder))
            if job.startswith("stage="):
                lines += speeds(job, size, 96 if options.cpu else TIMED_IMAGES, Path(folder))
    rows = [
        [*map(str, c[:-1]), f"{c.difference:.1e}", "yes" if c.agrees else "NO"] for c in comparisons
    ]
    print(to_markdown([[*Comparison._fields, "agrees"], *rows]), render(lines), sep="\n\n")
    return 0 if all(comparison.agrees for comparison in comparisons) else 1


if __name__ == "__main__":
    sys.exit(main())
