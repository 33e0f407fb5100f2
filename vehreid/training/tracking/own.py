"""A logger that the user names by `_target_`."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from vehreid.components import Component, locate
from vehreid.errors import InputError
from vehreid.fingerprint import digest
from vehreid.training.chain.link import Row
from vehreid.training.tracking.destination import Destination, Result, finalize, write


class OwnLogger(Destination):
    """One instance serves all stages, since a service would make a run for each instance."""

    def __init__(
        self, setting: str, component: Component, folder: Path, settings: Mapping[str, Any]
    ) -> None:
        self.component, self.settings = component, settings
        save_dir = inspect.signature(locate(component.target, setting)).parameters.get("save_dir")
        offered = {"save_dir": folder} if save_dir and save_dir.default is save_dir.empty else {}
        try:
            self.shared: Logger = component.build(setting, **offered)
        except ImportError as error:  # how Lightning's loggers ask for their service's package
            raise InputError(f"{setting}: {component.target} needs a package: {error}") from error

    def logger(self, stage: str) -> Logger:
        return self.shared

    def open(self, token: str) -> str:
        self.shared.log_hyperparams(dict(self.settings))
        return digest(self.component.model_dump(), str(self.shared.version))

    def log_step(self, stage: str, values: Mapping[str, Any], step: int) -> None:
        write(self.shared, values, step, f"{stage}_steps/")

    def log_epoch(self, stage: str, row: Row) -> None:
        write(self.shared, row, int(row["epoch"]), f"{stage}/")

    def log_result(self, result: Result) -> None:
        write(self.shared, result.scores(), 0, "final/")

    def close(self, error: str | None) -> None:
        finalize(self.shared, error)
        if isinstance(self.shared, WandbLogger):  # it would leave the run to a sweep's next job
            self.shared.experiment.finish(exit_code=1 if error else 0)
