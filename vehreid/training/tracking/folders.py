"""The loggers that write into the job's folder, under logs/STAGE/version_N."""

import csv
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger
from pytorch_lightning.loggers.csv_logs import ExperimentWriter
from pytorch_lightning.loggers.logger import rank_zero_experiment

from vehreid.training.chain.link import Row
from vehreid.training.tracking.destination import Destination, Result, finalize, write


class AppendingCSVLogger(CSVLogger):
    """Lightning's writer deletes the rows that it finds in its folder, so it starts in another."""

    @cached_property
    @rank_zero_experiment
    def experiment(self) -> ExperimentWriter:
        with TemporaryDirectory() as empty:
            writer = ExperimentWriter(empty)
        file = Path(self.log_dir, writer.NAME_METRICS_FILE)
        file.parent.mkdir(parents=True, exist_ok=True)
        writer.log_dir, writer.metrics_file_path = self.log_dir, str(file)
        if file.exists():
            with file.open(newline="", encoding="utf-8") as rows:
                writer.metrics_keys = next(csv.reader(rows), [])
        return writer


class _FolderForEachStage(Destination):
    def __init__(self, folder: Path, version: int) -> None:
        self.folder, self.version = folder, version
        self.loggers: dict[str, Logger] = {}

    def open(self, token: str) -> str:
        return type(self).__name__

    def log_step(self, stage: str, values: Mapping[str, Any], step: int) -> None:
        write(self.logger(stage), values, step)

    def close(self, error: str | None) -> None:
        for logger in self.loggers.values():
            finalize(logger, error)


class Csv(_FolderForEachStage):
    def logger(self, stage: str) -> Logger:
        if stage not in self.loggers:
            self.loggers[stage] = AppendingCSVLogger(self.folder, stage, self.version)
        return self.loggers[stage]

    def log_epoch(self, stage: str, row: Row) -> None:
        """history.csv has it."""

    def log_result(self, result: Result) -> None:
        """metrics.json has it."""


class TensorBoard(_FolderForEachStage):
    def logger(self, stage: str) -> Logger:
        if stage not in self.loggers:
            self.loggers[stage] = TensorBoardLogger(
                self.folder, stage, self.version, default_hp_metric=False
            )
        return self.loggers[stage]

    def log_epoch(self, stage: str, row: Row) -> None:
        write(self.logger(stage), row, int(row["epoch"]), "epochs/")

    def log_result(self, result: Result) -> None:
        write(self.logger("final"), result.scores(), 0, "final/")
