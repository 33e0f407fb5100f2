"""A job's plan: printed, and written to plan.json."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import torch
from rich import box
from rich.table import Table

from vehreid import job_files
from vehreid.console import console
from vehreid.distributed import from_all, from_first, rank
from vehreid.fingerprint import digest
from vehreid.training.chain.runner import ChainRunner
from vehreid.training.forecast import costs
from vehreid.training.forecast.costs import Cost
from vehreid.training.forecast.rehearsal import Rehearsal
from vehreid.training.loading.sources import pixel_file
from vehreid.training.loading.table import ImageTable
from vehreid.training.running.data import JobData
from vehreid.training.running.folder import JobFolder


def dry_run(runner: ChainRunner, data: JobData, folder: JobFolder, starting: Cost) -> None:
    """`starting` is what the job spends before its first stage, once its images are known."""
    job = runner.job
    folder.require_free()
    planned = from_first(costs.of_sweep(job.sweep.folder) if job.sweep else [])
    shared = {cost.identity for earlier in planned for cost in earlier}
    statuses = from_first(runner.stored.statuses())
    statuses |= {name: "reused" for name, step in runner.steps.items() if step.key in shared}
    with ExitStack() as stack:
        scratch = from_first("" if rank() else tempfile.mkdtemp(".partial", dir=job.cache_dir))
        if rank() == 0:
            stack.callback(shutil.rmtree, scratch)
        to_train = [name for name, status in statuses.items() if status != "reused"]
        work = {"starting": starting} | _rehearse(runner, data, folder, to_train, Path(scratch))
        from_all("rehearsed")
    if rank() != 0:
        return

    work = {name: cost for name, cost in work.items() if cost.identity not in shared}
    stages = {
        name: {"status": status} | costs.total([work[name]] if name in work else [])
        for name, status in statuses.items()
    }
    folder.write_json(job_files.PLAN, costs.total(work.values()) | {"stages": stages})
    if job.sweep:
        costs.note_for_sweep(job.sweep.folder, folder.key, work.values())

    table = Table("work", "time", "peak memory", "disk", box=box.SIMPLE_HEAD)
    for name, cost in work.items():
        table.add_row(name, *costs.in_words(costs.total([cost])))
    table.add_row("the job", *costs.in_words(costs.total(work.values())), style="bold")
    runner.stored.announce()
    console.print(table, f"A dry run: no stage was stored. See {folder.path / job_files.PLAN}")


def _rehearse(
    runner: ChainRunner, data: JobData, folder: JobFolder, to_train: list[str], scratch: Path
) -> dict[str, Cost]:
    job, rehearsal, work = runner.job, Rehearsal(runner, scratch), {}
    tables = {"": runner.table} | {f" of {n}": ImageTable.of(d) for n, d in data.further.items()}
    for name, table in tables.items():
        file = pixel_file(table.paths, job.model.image_size, job.cache_dir)
        if not from_first(file.exists()):
            work[f"caching the images{name}"] = rehearsal.caching_pixels(
                file.name, len(table.paths)
            )

    maps: dict[str | None, Cost] = {None: Cost("")}
    checkpoints = from_first(runner.stored.checkpoints())
    for step in map(runner.steps.__getitem__, to_train):
        if (source := step.maps_from) and source not in maps:
            maps[source] = rehearsal.caching_maps(digest("maps", runner.steps[source].key), step)
            if source in to_train:  # otherwise the job that trained it has probably cached them
                work[f"caching the maps of {source}"] = maps[source]
        done = _epochs_in(checkpoints[step.name]) if step.name in checkpoints else 0
        work[step.name] = rehearsal.training(step, done, maps[source].disk_bytes)
    work["final scores"] = rehearsal.final_scores(folder.key, [data.joined, *data.further.values()])
    return work


def _epochs_in(checkpoint: Path) -> int:
    return torch.load(checkpoint, map_location="meta", weights_only=True)["epoch"] + 1
