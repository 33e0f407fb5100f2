"""Running a finished job's settings again: `--config-path JOB --config-name config`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore

from vehreid.components import TARGET
from vehreid.errors import InputError
from vehreid.training.entry import packaged

_SAVED = "saved_job"


def with_config_path_resolved(arguments: Sequence[str]) -> list[str]:
    """Hydra would look for the path beside our code, and a job's file lacks Hydra's settings."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-path", "-cp", type=Path)
    parser.add_argument("--config-name", "-cn", default="config")
    options, others = parser.parse_known_args(arguments)
    if options.config_path is None:
        return list(arguments)
    folder = options.config_path.expanduser().absolute()
    file = folder / f"{options.config_name.removesuffix('.yaml')}.yaml"
    try:
        values = yaml.safe_load(file.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"The settings cannot be read: {error}") from None
    if not isinstance(values, dict) or not isinstance(values.get("stage"), str):
        return [f"--config-path={folder}", f"--config-name={file.stem}", *others]  # the user's own
    _offer_to_hydra(values)
    return [f"--config-name={_SAVED}", *others]


def _offer_to_hydra(saved: dict[str, Any]) -> None:
    """As conf/config.yaml would have composed it, so that the usual overrides apply."""
    values = packaged.read("config") | saved
    for name, settings in values.get("stages", {}).items():
        settings.setdefault(TARGET, packaged.built_in_target(name))
    of_hydra = [entry for entry in values["defaults"] if "override hydra/" in str(entry)]
    values["defaults"] = ["open_keys", "_self_", {"logger": _SAVED}, *of_hydra]
    values |= {"stage": {"name": values["stage"]}, "shared": {"saved": True}}
    ConfigStore.instance().store(_SAVED, values.pop("logger", {}), group="logger")
    ConfigStore.instance().store(_SAVED, values)
