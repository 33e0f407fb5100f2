"""VAMI's stages"""

from collections.abc import Iterator

from experiments.bench import plain, steps
from experiments.bench.jobs import within
from experiments.bench.photos import VERI_SIDE, write_dataset
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render

STAGES = "fnet", "attention", "gr_pretrain", "adversarial", "contrastive"
PHOTO_SIDES = {"small": 96, "paper": VERI_SIDE}  # by size; the built-in images have 96
CPU_IMAGES, GPU_IMAGES = 640, 12_800
CPU_PAPER_BATCH = 16  # a step of the paper's 128 takes two cores 20 seconds


def measure(bench: Bench) -> str:
    return render(
        [line for size in PHOTO_SIDES for line in lines(bench, size)],
        f"vehreid and the limit, its bare step on one loaded batch, are in "
        f"{bench.machine.precision}. The plain loop is in float32, reads JPEG files, and runs "
        "F-Net on every image that a step needs.",
    )


def lines(bench: Bench, size: str) -> Iterator[Line]:
    windows, has_gpu = bench.repeats.runs, bench.machine.has_gpu
    labels = write_dataset(bench.scratch, GPU_IMAGES if has_gpu else CPU_IMAGES, PHOTO_SIDES[size])
    job, label = [*within(bench.new_folder(), labels), f"size={size}"], size
    if size == "paper" and not has_gpu:
        job += [f"stages.{name}.batch_size={CPU_PAPER_BATCH}" for name in STAGES]
        label += f" at batch {CPU_PAPER_BATCH}"
    ours = steps.measure(bench, job)
    baseline = bench.run("plain", plain.stage_rates, STAGES, job, windows) or {}
    for name in STAGES:
        rates = ours.get(("vehreid", name)), None, baseline.get(name), ours.get(("limit", name))
        yield Line(f"{name}, {label}", "images/s", *rates)
