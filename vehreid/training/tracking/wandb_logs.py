"""What a job puts into its W&B run."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import wandb
from pytorch_lightning.loggers import Logger, WandbLogger

from vehreid.fingerprint import digest
from vehreid.training.chain.link import Row
from vehreid.training.tracking.destination import Destination, Result
from vehreid.training.tracking.settings import LoggerConfig
from vehreid.training.tracking.wandb_run import finish_run

log = logging.getLogger(__name__)


class Wandb(Destination):
    run: wandb.Run

    def __init__(
        self, config: LoggerConfig, folder: Path, start: Callable[[str], wandb.Run]
    ) -> None:
        """`start` makes the run from a token."""
        self.config, self.folder, self.start = config, folder, start
        self.sections: set[str] = set()
        self.found: dict[str, Any] | None = None  # the summary of an online run, as it was

    def logger(self, stage: str) -> Logger:
        return WandbLogger(experiment=getattr(self, "run", None), save_dir=self.folder / stage)

    def open(self, token: str) -> str:
        # A program that has started a run, as a sweep agent's function does, finishes it too.
        self.borrowed = wandb.run is not None
        self.run = run = wandb.run or self.start(token)
        if run.offline:
            log.info("W&B: offline, in %s", Path(run.dir).parents[1])
        elif not run.disabled:
            log.info("W&B: %s", run.url)
            self.found = None if self.borrowed else dict(run.summary)
        return digest(run.entity, run.project, run.id)

    def epochs_held(self, stage: str) -> int | None:
        return None if self.found is None else self.found.get(f"{stage}/epoch", 0)

    def log_step(self, stage: str, values: Mapping[str, Any], step: int) -> None:
        self._log(f"{stage}_steps", "step", {**values, "step": step})

    def log_epoch(self, stage: str, row: Row) -> None:
        self._log(stage, "epoch", row)

    def log_result(self, result: Result) -> None:
        run, metrics = self.run, dict(result.metrics)
        curve = metrics.pop("cmc", ())
        if not result.repeated:
            for place, share in enumerate(curve, start=1):
                self._log("cmc", "rank", {"rank": place, "matched": share})
        if metrics.get("val_mAP") is not None:
            run.log({"val_mAP": metrics["val_mAP"]})  # W&B's sweeps look for it in the history
        if metrics.get("debug"):
            run.tags = (*(run.tags or ()), "debug")
        run.summary.update(metrics)
        if self.config.log_images:
            run.log({name: wandb.Image(picture) for name, picture in result.pictures().items()})
        if self.config.log_model:
            run.log_artifact(result.model, f"model-{run.id}", type="model")

    def close(self, error: str | None) -> None:
        if not self.borrowed:
            finish_run(self.run, error)

    def _log(self, section: str, axis: str, values: Mapping[str, Any]) -> None:
        if section not in self.sections:
            self.sections.add(section)
            self.run.define_metric(f"{section}/*", step_metric=f"{section}/{axis}")
        self.run.log({f"{section}/{name}": value for name, value in values.items()})
