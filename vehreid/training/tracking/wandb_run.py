"""Opening and closing a job's W&B run. wandb itself is imported when a run opens."""

import logging
import secrets
import shlex
import ssl
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vehreid.errors import InputError
from vehreid.fingerprint import digest
from vehreid.training.tracking.settings import LoggerConfig

if TYPE_CHECKING:
    import wandb

    from vehreid.training.job import Sweep

log = logging.getLogger(__name__)

DEFAULT_PROJECT = "vehreid"
LONGEST_NAME = 64
CONNECT_SECONDS = 5
FINISH_SECONDS = 60
FINISH_SECONDS_WITH_MODEL = 600
# By default a killed job would lose its last 15 seconds, which no later run logs again.
# The setting is an experimental one, so it is only passed to a wandb that has it.
_FLUSHING: dict[str, Any] = {"x_transaction_log_flush_interval": 0.1}


def start_run(
    config: LoggerConfig,
    sweep: "Sweep | None",
    folder: Path,
    settings: Mapping[str, Any],
    token: str | None = None,
) -> "wandb.Run":
    """It never prompts. With the same `token`, it goes on with the same run.

    `config` comes first, then W&B's own settings (from WANDB_* or its files), then our defaults.
    """
    import wandb

    try:
        theirs = wandb.setup().settings
        mode = _mode(config)
        # A run is wholly online or wholly offline: a part uploaded later would land out of order.
        ours = token and digest(token, sweep and sweep.group, mode)
        patience = FINISH_SECONDS_WITH_MODEL if config.log_model else FINISH_SECONDS
        swept = [f"{key}={value}" for key, value in sweep.swept.items()] if sweep else []
        run = wandb.init(
            project=config.project or theirs.project or DEFAULT_PROJECT,
            entity=config.entity,
            mode=mode,
            dir=folder,
            # One id from outside would merge all of a sweep's jobs.
            id=(None if sweep else theirs.run_id) or ours or secrets.token_hex(6),
            resume="allow",  # offline too, where it makes `wandb sync` append
            name=_bounded(" ".join(filter(None, [theirs.run_name, *swept])) or folder.name),
            group=theirs.run_group or (_bounded(sweep.group) if sweep else None),
            job_type=theirs.run_job_type or settings.get("stage"),
            config=dict(settings),
            settings=wandb.Settings(
                silent=True,
                console="off",
                save_code=False,
                finish_timeout=theirs.finish_timeout or patience,
                finish_timeout_raises=True,
                **{key: value for key, value in _FLUSHING.items() if hasattr(theirs, key)},
            ),
        )
    except InputError:
        raise
    except (wandb.Error, ValueError) as error:
        raise InputError(
            f"W&B did not start: {error}\nTry logger.mode=offline. If you deleted this job's run, "
            "give it another output_dir to get a new one. Its stored stages will be reused."
        ) from error
    if not run.disabled:
        del run.summary["error"]  # of the run that this one resumes
    return run


def finish_run(run: "wandb.Run", error: str | None) -> None:
    """As failed, if there is an `error`."""
    if error:
        run.summary["error"] = error
    upload = shlex.join(["wandb", "sync", "--include-online", run.settings.sync_dir])
    try:
        run.finish(exit_code=1 if error else 0)
    except TimeoutError:
        log.warning("W&B did not take all of the run in time. Later, run: %s", upload)


def cause_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


@contextmanager
def reporting_refusal(config: LoggerConfig | None, sweep: "Sweep | None") -> Iterator[None]:
    """Give a sweep's job that fails before it has a run a failed one, so that the gap shows."""
    try:
        yield
    except Exception as error:
        if sweep and config and config.wandb:
            try:
                finish_run(start_run(config, sweep, sweep.folder, sweep.swept), cause_of(error))
            except InputError as second:  # which must not hide the first
                log.warning("%s", second)
        raise


def _bounded(name: str) -> str:
    """Long names that begin alike stay apart."""
    ending = f"~{digest(name)[:6]}"
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - len(ending)] + ending


def _mode(config: LoggerConfig) -> Any:
    import wandb

    theirs = wandb.setup().settings
    wanted = theirs.mode if config.mode == "auto" else config.mode
    if wanted in ("offline", "dryrun", "disabled"):
        return wanted
    if not _logged_in():
        if config.mode == "online":
            raise InputError("logger.mode=online needs `wandb login` or WANDB_API_KEY.")
        return "offline"
    if not _answers(theirs.base_url):
        if config.mode == "online":
            raise InputError(f"logger.mode=online, but {theirs.base_url} cannot be reached.")
        log.warning("W&B cannot be reached at %s, so this run is offline.", theirs.base_url)
        return "offline"
    return wanted


def _logged_in() -> bool:
    import wandb

    # Offline, `login` always says no. Unless silent, it waits for the server to name the user.
    theirs = wandb.setup().settings
    before = theirs.mode, theirs.silent
    theirs.mode, theirs.silent = "online", True
    try:
        return wandb.login(prompt=False, verify=False)
    finally:
        theirs.mode, theirs.silent = before


def _answers(url: str) -> bool:
    """W&B's own client would retry for 90 seconds, and then raise what it raises for a refusal."""
    answered = threading.Event()

    def ask() -> None:
        try:
            urllib.request.urlopen(f"{url}/graphql", timeout=CONNECT_SECONDS).close()
        except urllib.error.HTTPError as refusal:
            if refusal.code in (502, 503, 504):  # from a proxy or a gateway that got no further
                return
        except (OSError, HTTPException) as error:
            # W&B's client has certificates of its own, and may accept this one.
            if not isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
                return
        answered.set()

    asking = threading.Thread(target=ask, daemon=True)  # no timeout covers the look-up of a name
    asking.start()
    asking.join(CONNECT_SECONDS)
    return answered.is_set()
