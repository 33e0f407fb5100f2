"""Opening and closing a job's W&B run."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import wandb

from vehreid import files
from vehreid.errors import InputError
from vehreid.fingerprint import digest
from vehreid.training.job import Sweep
from vehreid.training.tracking.settings import LoggerConfig, WandbConfig

_TOKEN = "wandb/run-token"


@contextmanager
def wandb_run(
    config: WandbConfig,
    sweep: Sweep | None,
    folder: Path,
    settings: Mapping[str, Any],
    job_key: str | None = None,
) -> Iterator[wandb.Run]:
    """A run that is always finished, as failed if anything is raised. It never prompts."""
    mode = _mode(config)
    swept = sweep.swept.items() if sweep else ()
    try:
        run = wandb.init(
            project=config.project,
            entity=config.entity,
            mode=mode,
            dir=folder,
            id=job_key and digest(_token(folder), job_key, sweep and sweep.group),
            name=" ".join(f"{key}={value}" for key, value in swept) or folder.name,
            group=sweep.group if sweep else None,
            job_type=settings.get("stage"),
            config=dict(settings),
            settings=wandb.Settings(silent=True, console="off", save_code=False),
            resume="allow" if mode == "online" else None,
        )
    except wandb.Error as error:
        raise InputError(
            f"W&B did not start: {error}\nTry logger.mode=offline. If you deleted this job's "
            f"run, remove {folder / _TOKEN} to get a new one."
        ) from error
    try:
        yield run
    except BaseException as error:
        run.summary["error"] = f"{type(error).__name__}: {error}"
        run.finish(exit_code=1)
        raise
    run.finish()


@contextmanager
def reporting_refusal(config: LoggerConfig | None, sweep: Sweep | None) -> Iterator[None]:
    """Give a sweep's job that fails before it has a run a failed one, so that the gap shows."""
    try:
        yield
    except Exception:
        if sweep and isinstance(config, WandbConfig):
            with wandb_run(config, sweep, sweep.folder, sweep.swept):
                raise
        raise


def _token(folder: Path) -> str:
    """Makes a job the same run whenever it is in this folder, and another run elsewhere."""
    if not (folder / _TOKEN).exists():
        files.write(folder / _TOKEN, secrets.token_hex(8))
    return (folder / _TOKEN).read_text(encoding="ascii")


def _mode(config: WandbConfig) -> Any:
    # W&B's own setting comes from WANDB_MODE or `wandb offline`.
    wanted = wandb.setup().settings.mode if config.mode == "auto" else config.mode
    if wanted != "online":
        return wanted
    if wandb.login(prompt=False, verify=False):
        return "online"
    if config.mode == "online":
        raise InputError("logger.mode=online needs `wandb login` or WANDB_API_KEY.")
    return "offline"
