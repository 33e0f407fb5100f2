"""What Hydra composes from: the files of conf/, and one that YAML cannot express."""

from importlib.resources import files
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig

MODULE = "vehreid.conf"

# Under these keys an override may add what it likes, without "+". Typed settings check it.
_OPEN = "stage", "stages", "datasets", "callbacks"
ConfigStore.instance().store(
    "open_keys", DictConfig({key: DictConfig({}, flags={"struct": False}) for key in _OPEN})
)


def read(name: str) -> dict[str, Any]:
    """One file as it is written, or nothing if there is none."""
    file = files(MODULE).joinpath(f"{name}.yaml")
    return yaml.safe_load(file.read_bytes()) if file.is_file() else {}


def built_in_target(stage: str) -> str | None:
    """The class that conf/ gives a stage."""
    return read(f"stage/{stage}").get("stages", {}).get(stage, {}).get("_target_")
