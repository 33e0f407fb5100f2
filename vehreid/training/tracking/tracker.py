"""What a job logs: history.csv always, and whatever loggers its settings choose."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from vehreid import files
from vehreid.data.records import Dataset
from vehreid.distributed import from_first, rank
from vehreid.inference.torch_model import load_own
from vehreid.job_files import HISTORY, LOGS, MODEL
from vehreid.report.pictures import attention_picture, matches_picture
from vehreid.report.queries import Queries
from vehreid.training.chain.link import Row, Status
from vehreid.training.job import Job
from vehreid.training.launch.signals import on_abrupt_exit
from vehreid.training.running.folder import JobFolder
from vehreid.training.tracking.destination import Destination, Result
from vehreid.training.tracking.folders import Csv, TensorBoard
from vehreid.training.tracking.journal import Journal, Series
from vehreid.training.tracking.own import OwnLogger
from vehreid.training.tracking.wandb_run import cause_of, start_run

PICTURED_QUERIES = 8
Embeddings = NDArray[np.float32]


class Tracker:
    """Every rank has one. Only that of rank 0 opens its destinations and writes."""

    def __init__(
        self, job: Job, folder: JobFolder, destinations: list[Destination], journal: Journal | None
    ) -> None:
        self.job, self.folder, self.destinations, self.journal = job, folder, destinations, journal
        self.history: dict[str, list[Row]] = {}
        self._opened: dict[Destination, str] = {}  # each with the name of its log
        self._latest_step: dict[str, int] = {}
        self._closing = threading.Lock()

    def open(self) -> None:
        if self.journal:
            for destination in self.destinations:
                self._opened[destination] = destination.open(self.journal.token)

    def loggers(self, stage: str) -> list[Logger]:
        """For that stage's Trainer. Ask when it is about to train: stages may share a logger."""
        loggers = [destination.logger(stage) for destination in self.destinations]
        # Callbacks need each logger to be of its own class, so its methods are replaced, and it is
        # not wrapped. A Trainer would finalise it at the end of the first stage.
        for destination, logger in zip(self.destinations, loggers, strict=True):
            vars(logger)["log_metrics"] = partial(self._log_step, destination, stage)
            vars(logger)["finalize"] = lambda status: None
        return loggers

    def log_epochs(self, stage: str, rows: list[Row]) -> None:
        """`rows` is the stage's whole history so far, which earlier runs may have made."""
        news = rows[len(self.history.get(stage, ())) :]
        self.history[stage] = list(rows)
        if rank() == 0:
            named = ({"stage": name} | row for name, rows in self.history.items() for row in rows)
            files.write_csv(self.folder.path / HISTORY, named)
        for destination, log in self._opened.items():
            held, series = destination.epochs_held(stage), Series(log, "epochs", stage)
            for row in news:
                epoch = int(row["epoch"])
                with self._once(series, {"row": row}, epoch) as new:
                    if new if held is None else epoch > held:
                        destination.log_epoch(stage, row)

    def log_result(
        self,
        metrics: dict[str, Any],
        dataset: Dataset,
        tested: tuple[Embeddings, Embeddings] | None,
    ) -> None:
        """`tested` holds the embeddings of the queries and the gallery, if there are any."""
        pictures = partial(self._pictures, dataset, *tested) if tested else dict
        for destination, log in self._opened.items():
            with self._once(Series(log, "result"), {"metrics": metrics}, 0) as new:
                destination.log_result(Result(metrics, self.folder.path / MODEL, pictures, not new))

    def close(self, error: str | None) -> None:
        """Any thread may call it. A second call waits for the first to end."""
        with self._closing, ExitStack() as closes:  # all are closed even if one fails
            for destination in self._opened:
                closes.callback(destination.close, error)
            self._opened = {}

    def _log_step(
        self,
        destination: Destination,
        stage: str,
        metrics: Mapping[str, Any],
        step: int | None = None,
    ) -> None:
        if (log := self._opened.get(destination)) is None:
            return
        if step is None:  # as from `log_image`
            destination.log_step(stage, metrics, self._latest_step.get(stage, 0))
            return
        self._latest_step[stage] = step = int(step)
        with self._once(Series(log, "steps", stage), metrics, step) as new:
            if new:
                destination.log_step(stage, new, step)

    @contextmanager
    def _once(
        self, series: Series, values: Mapping[str, Any], step: int
    ) -> Iterator[dict[str, Any]]:
        """Yield the values that earlier runs have not logged, and then note them as logged."""
        assert self.journal
        yield (new := self.journal.unlogged(series, values, step))
        if new:
            self.journal.note(series, new, step)

    def _pictures(
        self, dataset: Dataset, query: Embeddings, gallery: Embeddings
    ) -> dict[str, Image]:
        queries = Queries(dataset, query, gallery, self.job.evaluation)
        rankings = queries.evenly_spaced(PICTURED_QUERIES)
        pictures = {"top_matches": matches_picture(rankings)}
        paths = [ranking.query.path for ranking in rankings]
        maps = load_own(self.folder.path / MODEL, "cpu").attention_maps(paths)
        if maps.size:
            pictures["attention"] = attention_picture(paths, maps)
        return pictures


@contextmanager
def open_tracker(job: Job, folder: JobFolder, statuses: Mapping[str, Status]) -> Iterator[Tracker]:
    """All ranks enter. `statuses` says what the job is about to do with each stage."""
    # Lightning learns this only when a fit on several ranks starts.
    rank_zero_only.rank = rank()  # type: ignore[attr-defined]
    starting = [stage for stage, status in statuses.items() if status == "trained"]
    journal = Journal(folder.path / LOGS, folder.key, starting) if rank() == 0 else None
    version = from_first(journal.version if journal else 0)
    tracker = Tracker(job, folder, list(_destinations(job, folder, version)), journal)
    with on_abrupt_exit(tracker.close):
        try:
            tracker.open()
            yield tracker
        except BaseException as error:
            tracker.close(cause_of(error))
            raise
        tracker.close(None)


def _destinations(job: Job, folder: JobFolder, version: int) -> Iterator[Destination]:
    """The first is what callbacks get as `trainer.logger`."""
    config, logs = job.logger, folder.path / LOGS
    settings = job.resolved()
    del settings["logger"]  # which may hold another service's key
    if config.wandb:
        from vehreid.training.tracking.wandb_logs import Wandb

        yield Wandb(config, logs, partial(start_run, config, job.sweep, folder.path, settings))
    for setting, component in config.own.items():
        yield OwnLogger(setting, component, logs, settings)
    if config.tensorboard:
        yield TensorBoard(logs, version)
    if config.csv:
        yield Csv(logs, version)
