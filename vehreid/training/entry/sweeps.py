"""Where a job stands in a multirun."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from vehreid import files
from vehreid.console import console
from vehreid.fingerprint import digest
from vehreid.training.forecast import costs
from vehreid.training.job import Sweep

OmegaConf.register_new_resolver("expanduser", os.path.expanduser, replace=True)

SWEEP_FILE = "multirun.yaml"


class SaveSweep(Callback):
    """A job is told only its own values, and not every sweeper saves the whole command."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        files.write(Path(config.hydra.sweep.dir, SWEEP_FILE), OmegaConf.to_yaml(config))

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        if jobs := costs.of_sweep(Path(config.hydra.sweep.dir)):  # it was a dry run
            time, memory, disk = costs.in_words(costs.total(chain(*jobs)))
            console.print(
                f"The sweep of {len(jobs)} jobs, one after another: {time}, at most {memory} of "
                f"memory, and {disk} of disk."
            )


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
