"""The end of a job: its model file, its final scores and its closing table."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vehreid import files, job_files
from vehreid.data.digests import dataset_fingerprint
from vehreid.distributed import rank
from vehreid.inference.evaluation import score_dataset
from vehreid.inference.model_file import write_model
from vehreid.models.embedder import Embedder
from vehreid.report.tables import print_job
from vehreid.training.chain.runner import ChainRunner
from vehreid.training.loading.datamodule import ImageBatches
from vehreid.training.loading.sources import Pixels
from vehreid.training.loading.table import ImageTable
from vehreid.training.running.data import JobData
from vehreid.training.running.folder import JobFolder
from vehreid.training.stage.batch import Batch
from vehreid.training.tracking.tracker import Tracker

Pair = tuple[NDArray[np.float32], NDArray[np.float32]]  # the queries' embeddings, the gallery's


class Results:
    """It reads all that it needs of the images before training, in case they are moved."""

    def __init__(self, runner: ChainRunner, data: JobData) -> None:
        self.runner, self.data, self.job = runner, data, runner.job
        cache, joined = self.job.cache_dir, data.joined
        self.test_set = dataset_fingerprint(joined.test_only(), cache)
        nothing = joined.train[:0]
        only_validation = replace(joined, train=nothing, query=nothing, gallery=nothing)
        self.validation_set = len(joined.val) and dataset_fingerprint(only_validation, cache)
        self.further_test_sets = {n: dataset_fingerprint(d, cache) for n, d in data.further.items()}
        self.further: dict[str, ImageBatches] = {}

    def cache_further_images(self) -> None:
        for name, dataset in self.data.further.items():
            table = ImageTable.of(dataset)
            pixels = Pixels(table.paths, self.job.model.image_size, self.job.cache_dir)
            self.further[name] = ImageBatches(table, pixels, self.runner.hardware.device)

    def save(self, stages: dict[str, dict[str, Any]], folder: JobFolder, tracker: Tracker) -> None:
        """Score the model as `vehreid evaluate` will: from pixels, in float32."""
        job, model = self.job, self.runner.finished(self.job.stage).model
        if rank() == 0:
            write_model(folder.path / job_files.MODEL, model, job.model, self.data.trained_on)
        scores, embeddings = self._score(model, self.runner.image_batches())
        further = {name: self._score(model, batches)[0] for name, batches in self.further.items()}
        if rank() != 0:
            return

        by_vehicle = scores.pop("by_vehicle") | {"test_set": self.test_set}
        if validation := self.runner.stored.results[job.stage].notes.get("val_by_vehicle"):
            by_vehicle["validation"] = {"set": self.validation_set, "plain": validation}
        last = stages[job.stage]
        if scores["protocol"] == last["protocol"]:
            last |= {name: scores[name] for name in last.keys() & scores.keys()}
        metrics: dict[str, Any] = scores | {
            "val_mAP": last["val_mAP"],
            "dataset": self.data.joined.name,
            "data": self.data.fingerprint,
            "experiment": job.experiment,
            "debug": job.trainer.debugging,
            "precision": self.runner.hardware.precision,
            "stages": stages,
        }
        if self.data.joined.is_unlabelled:
            metrics["training_ids"] = False
        for name, found in further.items():
            of_vehicles = found.pop("by_vehicle") | {"test_set": self.further_test_sets[name]}
            by_vehicle.setdefault("test_sets", {})[name] = of_vehicles
            metrics.setdefault("test_sets", {})[name] = found | {
                "trained_on": job.datasets[name].train
            }
        files.write(folder.path / job_files.BY_VEHICLE, json.dumps(by_vehicle))
        folder.write_json(job_files.METRICS, metrics)
        tracker.log_result(metrics, self.data.joined, embeddings)
        print_job(metrics, folder.path)

    def _score(self, model: Embedder, batches: ImageBatches) -> tuple[dict[str, Any], Pair | None]:
        """All ranks embed. The first gets the scores and the embeddings."""
        table, config = batches.table, self.job.evaluation
        if table.dataset.lacks_test_set:
            return {"protocol": None, "by_vehicle": {}}, None

        def embed(batch: Batch) -> dict[str, Tensor]:
            vectors = {"plain": model(batch.inputs)}
            if config.mirror:
                vectors["mirrored"] = model.embed_with_mirror(batch.inputs)
            return vectors

        found = batches.results_of(table.test, embed, "Scoring").on_first_rank()
        if rank() != 0:
            return {}, None
        query, gallery = table.query - table.test[0], table.gallery - table.test[0]
        pairs = {name: (rows.numpy()[query], rows.numpy()[gallery]) for name, rows in found.items()}
        scores = score_dataset(table.dataset, *pairs["plain"], config, pairs.get("mirrored"))
        return scores, pairs["plain"]
