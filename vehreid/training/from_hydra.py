"""From what Hydra composed to a typed job. Nothing past here sees a `DictConfig`."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from vehreid import files
from vehreid.config import parse
from vehreid.errors import InputError
from vehreid.fingerprint import digest
from vehreid.training.job import Job, Sweep
from vehreid.training.tracking.settings import parse_logger
from vehreid.training.tracking.wandb_run import reporting_refusal

OmegaConf.register_new_resolver("expanduser", os.path.expanduser, replace=True)

SWEEP_FILE = "multirun.yaml"


class SaveSweep(Callback):
    """A job is told only its own values, and not every sweeper saves the whole command."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        files.write(Path(config.hydra.sweep.dir, SWEEP_FILE), OmegaConf.to_yaml(config))


def typed_job(config: DictConfig, sweep: Sweep | None = None) -> Job:
    values = _plain_values(config)
    logger = parse_logger(values.get("logger"))
    with reporting_refusal(logger, sweep):
        return parse(Job, values | {"sweep": sweep, "logger": logger})


def _plain_values(config: DictConfig) -> dict[str, Any]:
    try:
        values = cast(
            dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        )
    except OmegaConfBaseException as error:
        raise InputError(str(error).splitlines()[0]) from None
    # `stage` points at its entry in `stages` wherever the user has not overridden it.
    name = values["stage"].pop("name")
    values["stages"][name] = values["stages"].get(name, {}) | values["stage"]
    del values["shared"]  # it has done its work, in interpolations
    return values | {"stage": name}


def current_sweep() -> Sweep | None:
    hydra = HydraConfig.get()
    if hydra.mode != RunMode.MULTIRUN:
        return None
    folder = Path(hydra.sweep.dir)
    command = sorted(_sweep_overrides(folder))
    read = OverridesParser.create().parse_overrides
    swept = {
        override.get_key_element() for override in read(command) if override.is_sweep_override()
    }
    values = {
        o.get_key_element(): o.get_value_element_as_str() for o in read(list(hydra.overrides.task))
    }
    short = {key: key.rpartition(".")[2] for key in swept}
    uses = Counter(short.values())
    return Sweep(
        group=f"{hydra.runtime.choices.get('experiment') or 'sweep'}-{digest(command)[:6]}",
        swept={
            short[key] if uses[short[key]] == 1 else key: value
            for key, value in values.items()
            if key in swept
        },
        folder=folder,
        shares_gpus="joblib" in hydra.launcher._target_,
    )


def _sweep_overrides(folder: Path) -> Iterator[str]:
    if (folder / SWEEP_FILE).exists():  # a launcher's machine may not see the folder
        hydra = OmegaConf.load(folder / SWEEP_FILE).hydra
        yield from hydra.overrides.task
        yield from (
            f"{key}={values}" for key, values in (hydra.sweeper.get("params") or {}).items()
        )


def explain(error: Exception) -> str:
    """Hydra would advise adding a misspelt key with "+". Offer the right spelling instead."""
    cause = error.__cause__
    if isinstance(cause, OmegaConfBaseException) and isinstance(cause.parent_node, DictConfig):
        known = [str(key) for key in cause.parent_node if key != "hydra"]
        near = difflib.get_close_matches(str(cause.key), known, n=1)
        advice = f"Did you mean {near[0]}?" if near else f"The choices there: {', '.join(known)}."
        return f"There is no setting {cause.full_key}. {advice}"
    message = re.split("Config search path|, set env var", str(error))[0].strip()
    return f"{message}: {cause}" if cause and not isinstance(cause, OSError) else message
