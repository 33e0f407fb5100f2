"""What a job logs: history.csv always, and a W&B run unless `logger=csv`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import wandb
from numpy.typing import NDArray

from vehreid import files
from vehreid.data.records import Dataset
from vehreid.distributed import rank
from vehreid.inference.evaluation import top_matches
from vehreid.inference.model import load
from vehreid.job_files import HISTORY, MODEL
from vehreid.report.pictures import attention_picture, matches_picture
from vehreid.training.callbacks.retrieval import Row
from vehreid.training.job import Job, WandbConfig
from vehreid.training.job_folder import JobFolder
from vehreid.training.wandb_run import wandb_run

log = logging.getLogger(__name__)

PICTURED_QUERIES, PICTURED_MATCHES = 8, 10
Embeddings = NDArray[np.float32]


class Tracker:
    def __init__(self, folder: JobFolder) -> None:
        self.folder = folder
        self.history: dict[str, list[Row]] = {}

    def log_epochs(self, stage: str, rows: list[Row]) -> None:
        """`rows` is the stage's whole history so far, which earlier runs may have made."""
        self.history[stage] = list(rows)
        if rank() == 0:
            named = ({"stage": name} | row for name, rows in self.history.items() for row in rows)
            files.write_csv(self.folder.path / HISTORY, named)

    def log_result(
        self, metrics: dict[str, Any], dataset: Dataset, query: Embeddings, gallery: Embeddings
    ) -> None:
        """The job's folder has the result already."""


class WandbTracker(Tracker):
    def __init__(self, folder: JobFolder, config: WandbConfig, run: wandb.Run) -> None:
        super().__init__(folder)
        self.config, self.run = config, run

    def log_epochs(self, stage: str, rows: list[Row]) -> None:
        if stage not in self.history:
            self.run.define_metric(f"{stage}/*", step_metric=f"{stage}/epoch")
        for row in rows[len(self.history.get(stage, ())) :]:
            self.run.log({f"{stage}/{name}": value for name, value in row.items()})
        super().log_epochs(stage, rows)

    def log_result(
        self, metrics: dict[str, Any], dataset: Dataset, query: Embeddings, gallery: Embeddings
    ) -> None:
        self.run.define_metric("cmc/*", step_metric="cmc/rank")
        for place, share in enumerate(metrics["cmc"], start=1):
            self.run.log({"cmc/rank": place, "cmc/matched": share})
        self.run.summary.update({name: value for name, value in metrics.items() if name != "cmc"})
        if self.config.log_images:
            self._log_pictures(dataset, query, gallery)
        if self.config.log_model:
            self.run.log_artifact(self.folder.path / MODEL, f"model-{self.run.id}", type="model")

    def _log_pictures(self, dataset: Dataset, query: Embeddings, gallery: Embeddings) -> None:
        shown = np.unique(np.linspace(0, len(query) - 1, PICTURED_QUERIES, dtype=int))
        queries = dataset.query[shown]
        rows, correct = top_matches(
            query[shown], gallery, queries, dataset.gallery, PICTURED_MATCHES
        )
        pictures = {
            "top_matches": matches_picture(queries.path, dataset.gallery.path[rows], correct)
        }
        maps = load(self.folder.path / MODEL, "cpu").attention_maps(queries.path.tolist())
        if maps.size:
            pictures["attention"] = attention_picture(queries.path, maps)
        self.run.log({name: wandb.Image(picture) for name, picture in pictures.items()})


@contextmanager
def open_tracker(job: Job, folder: JobFolder) -> Iterator[Tracker]:
    if rank() != 0 or not isinstance(job.logger, WandbConfig):
        yield Tracker(folder)
        return
    with wandb_run(job.logger, job.sweep, folder.path, job.resolved(), folder.key) as run:
        log.info("W&B: %s", "offline" if run.offline or run.disabled else run.url)
        yield WandbTracker(folder, job.logger, run)
