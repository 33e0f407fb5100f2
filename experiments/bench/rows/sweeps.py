"""The paper's sweeps over k and n, as one command"""

import json
from functools import partial
from pathlib import Path

from experiments.bench.jobs import within
from experiments.bench.processes import in_own_process, python
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render
from experiments.bench.timing import seconds_of
from vehreid.data.datasets import open_dataset
from vehreid.job_files import METRICS
from vehreid.training.entry.python import compose_job

SIZES = "tiny", "small"
ABLATIONS = "vami", "k1", "k3", "k4", "n10", "n20", "n40", "n50", "n60"


def measure(bench: Bench) -> str:
    if "vehreid" not in bench.contenders:
        return "Not measured: only vehreid has sweeps.\n"
    lines, notes = zip(*(sweep(bench, size) for size in SIZES), strict=True)
    limit = "The limit is the time in the epochs, scoring included, of the stages trained."
    return render(lines, limit, *notes)


def sweep(bench: Bench, size: str) -> tuple[Line, str]:
    wall, folder = bench.repeats.median_run(partial(run_sweep, bench, size))
    stages = [
        stage
        for file in folder.glob(f"output/*/{METRICS}")
        for stage in json.loads(file.read_text())["stages"].values()
    ]
    trained = [stage["training_seconds"] for stage in stages if stage["status"] != "reused"]
    note = (
        f"At size={size}, {len(trained)} of {len(stages)} stages were trained, and the command "
        f"took {wall / sum(trained) - 1:.1%} more than they did."
    )
    return Line(f"{len(ABLATIONS)} jobs, {size}", "s", wall, limit=sum(trained)), note


def run_sweep(bench: Bench, size: str) -> tuple[float, Path]:
    folder = bench.new_folder()
    job = [*within(folder), f"size={size}"]
    in_own_process(render_dataset, job)
    job.append(f"ablation={','.join(ABLATIONS)}")
    return seconds_of(python, "-m", "vehreid.run", "-m", *job), folder


def render_dataset(overrides: list[str]) -> None:
    job = compose_job(*overrides)
    open_dataset(job.dataset, job.synthetic, job.cache_dir)
