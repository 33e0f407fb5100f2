"""One job on one rank: check, plan, train what is missing, score and save."""

import logging
import time
from functools import partial
from typing import Any

from vehreid import job_files
from vehreid.data.digests import looking_once
from vehreid.data.readers.viewpoint_files import write_viewpoints
from vehreid.distributed import from_all, rank
from vehreid.errors import InputError
from vehreid.fingerprint import digest
from vehreid.leases import leasing
from vehreid.training.chain.runner import ChainRunner
from vehreid.training.forecast.costs import Cost
from vehreid.training.forecast.dry_run import dry_run
from vehreid.training.job import Job
from vehreid.training.launch.hardware import Hardware
from vehreid.training.launch.outcome import Outcome
from vehreid.training.running.folder import DEBUG, JobFolder
from vehreid.training.running.preparation import prepare
from vehreid.training.running.results import Results
from vehreid.training.tracking.tracker import Tracker, open_tracker
from vehreid.training.tracking.wandb_run import reporting_refusal

log = logging.getLogger(__name__)


@looking_once()
@leasing()
def run_job(job: Job, hardware: Hardware, own_process: bool = False) -> Outcome:
    started = time.thread_time()
    with reporting_refusal(None if rank() or job.dry_run else job.logger, job.sweep):
        runner, data = prepare(job, hardware)
    job, results = runner.job, Results(runner, data)
    key = digest(runner.stored.key, job.evaluation.model_dump(), results.further_test_sets)
    folder = JobFolder.of(job, f"{DEBUG}{key}" if job.trainer.debugging else key)
    if len(set(from_all(folder.key))) > 1:
        raise InputError("The ranks do not all have the same settings, data and code.")
    runner.folder = folder.path
    if job.dry_run:
        # A process of our own spends its first seconds on imports, once for a whole sweep.
        seconds = time.thread_time() - data.seconds_opening - (0 if own_process else started)
        dry_run(runner, data, folder, Cost("starting", seconds))
        return Outcome(folder.path, None)

    with folder.claimed(job), open_tracker(job, folder, runner.stored.statuses()) as tracker:
        if debugging := job.trainer.debugging:
            log.warning("A debug run, because of %s: no stage is stored.", ", ".join(debugging))
        runner.stored.announce()
        results.cache_further_images()
        stages = _run_chain(runner, folder, tracker)
        results.save(stages, folder, tracker)
    return Outcome(folder.path, stages[job.stage]["val_mAP"])


def _run_chain(
    runner: ChainRunner, folder: JobFolder, tracker: Tracker
) -> dict[str, dict[str, Any]]:
    stages = {}
    for name, step in runner.steps.items():
        started, labelled = time.perf_counter(), bool(runner.labelled)
        report, loggers = partial(tracker.log_epochs, name), partial(tracker.loggers, name)
        status, result = runner.obtain(step, report, loggers)
        if runner.labelled and not labelled:
            _save_viewpoints(runner, folder)
        stages[name] = {
            "status": status,
            **{
                key.removeprefix("test_"): value
                for key, value in result.kept.items()
                if key.startswith("test_")
            },
            "val_mAP": result.kept.get("val_mAP"),
            "protocol": result.notes.get("protocol", runner.table.dataset.protocol),
            "epoch": result.kept["epoch"],
            "seconds": time.perf_counter() - started,
            "training_seconds": sum(row["seconds"] for row in result.epochs),
            "code": result.code,
            **({"losses": result.notes["losses"]} if "losses" in result.notes else {}),
        }
    return stages


def _save_viewpoints(runner: ChainRunner, folder: JobFolder) -> None:
    file, count = folder.path / job_files.VIEWPOINTS, len(runner.labelled)
    if rank() == 0:
        write_viewpoints(file, runner.table.dataset.train, runner.labelled)
    log.info("The model labelled %s viewpoints: see %s", f"{count:,}", file.name)
