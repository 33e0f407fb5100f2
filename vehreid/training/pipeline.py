"""One job on one rank: check, plan, train what is missing, score and save."""

import json
import logging
import secrets
import time
from functools import partial
from typing import Any

from torch import Tensor

from vehreid import files, job_files
from vehreid.checks import require_sound
from vehreid.data.datasets import open_dataset
from vehreid.data.digests import dataset_fingerprint
from vehreid.data.readers import VIEWPOINT_HELP
from vehreid.data.readers.viewpoint_files import write_viewpoints
from vehreid.distributed import from_all, from_first, rank, world_size
from vehreid.errors import InputError
from vehreid.fingerprint import digest
from vehreid.inference.evaluation import score_dataset
from vehreid.inference.model_file import write_model
from vehreid.inference.seen import sample_of
from vehreid.models.architecture import VamiConfig
from vehreid.report.tables import print_job
from vehreid.stages.base import Batch
from vehreid.training.chain import plan_chain
from vehreid.training.chain_runner import ChainRunner
from vehreid.training.hardware import Hardware
from vehreid.training.job import Job
from vehreid.training.job_folder import JobFolder
from vehreid.training.table import ImageTable
from vehreid.training.tracking import Tracker, open_tracker
from vehreid.training.wandb_run import reporting_refusal

log = logging.getLogger(__name__)


def run_job(job: Job, hardware: Hardware) -> float | None:
    """Returns the validation mAP, if there are validation vehicles."""
    with reporting_refusal(job.logger if rank() == 0 else None, job.sweep):
        runner = prepare(job, hardware)
    job = runner.job
    folder = JobFolder.of(job, digest(runner.steps[job.stage].key, job.evaluation.model_dump()))
    if len(set(from_all(folder.key))) > 1:
        raise InputError("The ranks do not all have the same settings, data and code.")

    with folder.claimed(job), open_tracker(job, folder) as tracker:
        runner.announce()
        stages = _run_chain(runner, folder, tracker)
        _finish(runner, stages, folder, tracker)
    return stages[job.stage]["val_mAP"]


def prepare(job: Job, hardware: Hardware) -> ChainRunner:
    """Everything that can be refused before the work starts."""
    _require_shared_cache(job)
    dataset = open_dataset(job.dataset, job.synthetic, job.cache_dir)
    require_sound(dataset, job.evaluation, job.cache_dir, training=True)

    table = ImageTable.of(dataset)
    if isinstance(job.model, VamiConfig):
        if len(table.views) < 2:
            found = (
                f"only the viewpoint {table.view_names[0]}" if len(table.views) else "no viewpoints"
            )
            raise InputError(
                f"The training images have {found}. stage=psa needs none.\n{VIEWPOINT_HELP}"
            )
        if table.view_names != job.model.views:
            log.info("VAMI uses the viewpoints that have labels: %s", ", ".join(table.view_names))
            job = job.model_copy(
                update={"model": job.model.model_copy(update={"views": table.view_names})}
            )

    steps = plan_chain(job, table, dataset_fingerprint(dataset, job.cache_dir), hardware.precision)
    for notice in dict.fromkeys(step.batch.notice for step in steps if step.batch.notice):
        log.warning(notice)
    log.info(
        "%s: %s training images of %s vehicles, on %d x %s in %s",
        dataset.name,
        f"{len(table.train):,}",
        f"{table.classes['vehicle']:,}",
        world_size(),
        hardware.device.type,
        hardware.precision,
    )
    return ChainRunner(job, steps, table, hardware)


def _require_shared_cache(job: Job) -> None:
    job.cache_dir.mkdir(parents=True, exist_ok=True)
    token = job.cache_dir / f".ranks-{from_first(secrets.token_hex(8))}"
    if rank() == 0:
        token.touch()
    from_all("written")
    shared = all(from_all(token.exists()))
    token.unlink(missing_ok=True)
    if not shared:
        raise InputError(
            f"cache_dir={job.cache_dir} must be on a disk that all the machines share."
        )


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
            **{key[5:]: value for key, value in result.kept.items() if key.startswith("test_")},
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


def _finish(
    runner: ChainRunner, stages: dict[str, dict[str, Any]], folder: JobFolder, tracker: Tracker
) -> None:
    """Score the model as its file will run: from pixels, in float32."""
    job, table = runner.job, runner.table
    model = runner.finished(job.stage).model

    def embed(batch: Batch) -> dict[str, Tensor]:
        mirrored = (
            {"mirrored": model.embed_with_mirror(batch.inputs)} if job.evaluation.mirror else {}
        )
        return {"plain": model(batch.inputs), **mirrored}

    found = runner.image_batches().collect(table.test, embed, "Scoring")
    if rank() != 0:
        return
    write_model(folder.path / job_files.MODEL, model, job.model, sample_of(table.dataset.train))
    query, gallery = table.query - table.test[0], table.gallery - table.test[0]
    pairs = {name: (rows.numpy()[query], rows.numpy()[gallery]) for name, rows in found.items()}
    scores = score_dataset(table.dataset, *pairs["plain"], job.evaluation, pairs.get("mirrored"))
    test_set = dataset_fingerprint(table.dataset.test_only(), job.cache_dir)
    by_vehicle = scores.pop("by_vehicle") | {"test_set": test_set}
    files.write(folder.path / job_files.BY_VEHICLE, json.dumps(by_vehicle))
    last = stages[job.stage]
    if scores["protocol"] == table.dataset.protocol:  # the one that every epoch is scored by
        last |= {name: scores[name] for name in last.keys() & scores.keys()}
    metrics = scores | {"val_mAP": last["val_mAP"], "dataset": table.dataset.name}
    metrics |= {"precision": runner.hardware.precision, "stages": stages}
    folder.write_json(job_files.METRICS, metrics)
    tracker.log_result(metrics, table.dataset, *pairs["plain"])
    print_job(metrics, folder.path)
