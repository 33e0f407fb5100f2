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
from vehreid.training.job import Job
from vehreid.training.job_folder import JobFolder
from vehreid.training.launch.hardware import Hardware
from vehreid.training.launch.outcome import Outcome
from vehreid.training.preparation import prepare
from vehreid.training.results import save_results
from vehreid.training.runner import ChainRunner
from vehreid.training.tracking.tracker import Tracker, open_tracker
from vehreid.training.tracking.wandb_run import reporting_refusal

log = logging.getLogger(__name__)


@looking_once()
@leasing()
def run_job(job: Job, hardware: Hardware) -> Outcome:
    with reporting_refusal(job.logger if rank() == 0 else None, job.sweep):
        runner = prepare(job, hardware)
    job = runner.job
    folder = JobFolder.of(job, digest(runner.stored.key, job.evaluation.model_dump()))
    if len(set(from_all(folder.key))) > 1:
        raise InputError("The ranks do not all have the same settings, data and code.")

    with folder.claimed(job), open_tracker(job, folder, runner.stored.statuses()) as tracker:
        runner.stored.announce()
        stages = _run_chain(runner, folder, tracker)
        save_results(runner, stages, folder, tracker)
    return Outcome(folder.path, stages[job.stage]["val_mAP"])


def _run_chain(
    runner: ChainRunner, folder: JobFolder, tracker: Tracker
) -> dict[str, dict[str, Any]]:
    stages = {}
    for name, step in runner.steps.items():
        started = time.perf_counter()
        status, result = runner.obtain(step, partial(tracker.log_epochs, name))
        if name == "fnet" and len(runner.table.lacking_viewpoint):
            _label_viewpoints(runner, folder)
        stages[name] = {
            "status": status,
            **{
                key.removeprefix("test_"): value
                for key, value in result.kept.items()
                if key.startswith("test_")
            },
            "val_mAP": result.kept.get("val_mAP"),
            "epoch": result.kept["epoch"],
            "seconds": time.perf_counter() - started,
            "training_seconds": sum(row["seconds"] for row in result.epochs),
        }
    return stages


def _label_viewpoints(runner: ChainRunner, folder: JobFolder) -> None:
    predicted = runner.label_missing_viewpoints()
    if rank() == 0:
        write_viewpoints(folder.path / job_files.VIEWPOINTS, runner.table.dataset.train, predicted)
    log.info("F-Net labelled %s viewpoints: see %s", f"{len(predicted):,}", job_files.VIEWPOINTS)
