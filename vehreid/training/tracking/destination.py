"""What the tracker asks of each place that a job logs to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL.Image import Image
from pytorch_lightning.loggers import Logger

from vehreid.config import flatten
from vehreid.training.chain.link import Row


@dataclass(frozen=True)
class Result:
    metrics: Mapping[str, Any]  # as in metrics.json
    model: Path
    pictures: Callable[[], dict[str, Image]]
    repeated: bool  # an earlier run of the job has logged its result here

    def scores(self) -> dict[str, float]:
        """The single numbers among the metrics. A debug run has `debug` among them."""
        debug = {"debug": 1} if self.metrics.get("debug") else {}
        values = (flatten(self.metrics) | debug).items()
        return {name: value for name, value in values if isinstance(value, int | float)}


class Destination(ABC):
    """Every rank makes one and asks it for loggers. Only rank 0 opens it, logs and closes it."""

    @abstractmethod
    def logger(self, stage: str) -> Logger:
        """For that stage's Trainer."""

    @abstractmethod
    def open(self, token: str) -> str:
        """Return a name for this log, which a later run gets too if it adds to the same log.

        `token` is the same for all runs that make up one training of the job.
        """

    @abstractmethod
    def log_step(self, stage: str, values: Mapping[str, Any], step: int) -> None: ...

    @abstractmethod
    def log_epoch(self, stage: str, row: Row) -> None: ...

    @abstractmethod
    def log_result(self, result: Result) -> None: ...

    @abstractmethod
    def close(self, error: str | None) -> None:
        """`error` is why the job failed, if it did."""

    def epochs_held(self, stage: str) -> int | None:
        """How many of a stage's epochs it has, if it can tell that better than the journal."""
        return None


def write(logger: Logger, values: Mapping[str, Any], step: int, prefix: str = "") -> None:
    """Through the class's own method: the instance's leads to the tracker."""
    type(logger).log_metrics(logger, {prefix + name: value for name, value in values.items()}, step)
    logger.save()


def finalize(logger: Logger, error: str | None) -> None:
    type(logger).finalize(logger, "failed" if error else "success")
