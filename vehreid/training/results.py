"""The end of a job: its model file, its final scores and its closing table."""

import json
from typing import Any

from torch import Tensor

from vehreid import files, job_files
from vehreid.data.digests import dataset_fingerprint
from vehreid.distributed import rank
from vehreid.inference.evaluation import score_dataset
from vehreid.inference.model_file import write_model
from vehreid.inference.seen import record_of
from vehreid.report.tables import print_job
from vehreid.training.job_folder import JobFolder
from vehreid.training.runner import ChainRunner
from vehreid.training.stage import Batch
from vehreid.training.tracking.tracker import Tracker


def save_results(
    runner: ChainRunner, stages: dict[str, dict[str, Any]], folder: JobFolder, tracker: Tracker
) -> None:
    """Score the model as `vehreid evaluate` will: from pixels, in float32."""
    job, table = runner.job, runner.table
    model = runner.finished(job.stage).model

    def embed(batch: Batch) -> dict[str, Tensor]:
        vectors = {"plain": model(batch.inputs)}
        if job.evaluation.mirror:
            vectors["mirrored"] = model.embed_with_mirror(batch.inputs)
        return vectors

    found = runner.image_batches().results_of(table.test, embed, "Scoring").on_first_rank()
    if rank() != 0:
        return
    write_model(
        folder.path / job_files.MODEL,
        model,
        job.model,
        record_of(table.dataset.train, job.cache_dir),
    )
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
