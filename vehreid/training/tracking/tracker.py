"""What a job logs: history.csv always, and a W&B run unless `logger=csv`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import wandb
from numpy.typing import NDArray
from pytorch_lightning.loggers import Logger

from vehreid import files
from vehreid.data.records import Dataset
from vehreid.distributed import rank
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.inference.model import load
from vehreid.job_files import HISTORY, MODEL
from vehreid.report.pictures import attention_picture, matches_picture
from vehreid.report.queries import Queries
from vehreid.training.chain.link import Row
from vehreid.training.job import Job
from vehreid.training.job_folder import JobFolder
from vehreid.training.tracking.settings import WandbConfig
from vehreid.training.tracking.wandb_run import wandb_run

log = logging.getLogger(__name__)

PICTURED_QUERIES = 8
Embeddings = NDArray[np.float32]


class Tracker:
    def __init__(self, folder: JobFolder) -> None:
        self.folder = folder
        self.history: dict[str, list[Row]] = {}

    def loggers(self, stage: str) -> list[Logger]:
        """For that stage's Trainer."""
        return []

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
    def __init__(
        self, folder: JobFolder, config: WandbConfig, evaluation: EvaluationConfig, run: wandb.Run
    ) -> None:
        super().__init__(folder)
        self.config, self.evaluation, self.run = config, evaluation, run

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
            self._log_pictures(Queries(dataset, query, gallery, self.evaluation))
        if self.config.log_model:
            self.run.log_artifact(self.folder.path / MODEL, f"model-{self.run.id}", type="model")

    def _log_pictures(self, queries: Queries) -> None:
        rankings = queries.evenly_spaced(PICTURED_QUERIES)
        pictures = {"top_matches": matches_picture(rankings)}
        paths = [ranking.query.path for ranking in rankings]
        maps = load(self.folder.path / MODEL, "cpu").attention_maps(paths)
        if maps.size:
            pictures["attention"] = attention_picture(paths, maps)
        self.run.log({name: wandb.Image(picture) for name, picture in pictures.items()})


@contextmanager
def open_tracker(job: Job, folder: JobFolder) -> Iterator[Tracker]:
    if rank() != 0 or not isinstance(job.logger, WandbConfig):
        yield Tracker(folder)
        return
    with wandb_run(job.logger, job.sweep, folder.path, job.resolved(), folder.key) as run:
        log.info("W&B: %s", "offline" if run.offline or run.disabled else run.url)
        yield WandbTracker(folder, job.logger, job.evaluation, run)
