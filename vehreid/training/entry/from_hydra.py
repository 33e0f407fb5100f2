"""From what Hydra composed to a typed job. Nothing past here sees a `DictConfig`."""

import re
from collections.abc import Sequence
from typing import Any, cast

from hydra.errors import OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from vehreid.components import TARGET
from vehreid.config import parse, suggestion
from vehreid.errors import InputError
from vehreid.training.entry import packaged
from vehreid.training.entry.fine_tuning import with_files_architecture
from vehreid.training.job import Job, Sweep, settings_class
from vehreid.training.tracking.settings import parse_logger
from vehreid.training.tracking.wandb_run import reporting_refusal


def typed_job(config: DictConfig, overrides: Sequence[str] = (), sweep: Sweep | None = None) -> Job:
    """`overrides` are those that the config was composed with."""
    values = _plain_values(config)
    logger = parse_logger(values.get("logger"))
    given = {key.lstrip("+~"): value for key, _, value in (o.partition("=") for o in overrides)}
    with reporting_refusal(None if values.get("dry_run") else logger, sweep):
        values |= _merged_stages(values)
        if not values.pop("shared", {}).get("saved"):  # the rest has been used in interpolations
            values["model"] = with_files_architecture(values, given.keys())
        if given.get("experiment", "null") != "null":
            values["experiment"] = given["experiment"]
        return parse(Job, values | {"sweep": sweep, "logger": logger})


def _plain_values(config: DictConfig) -> dict[str, Any]:
    try:
        values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(str(error).splitlines()[0]) from None
    return cast(dict[str, Any], values)


def _merged_stages(values: dict[str, Any]) -> dict[str, Any]:
    """`stage` holds the name of the requested stage, and overrides of its entry in `stages`."""
    overrides = dict(values["stage"])
    if "name" not in overrides:
        raise InputError("The stage's YAML file must give its name as stage.name.")
    name = overrides.pop("name")
    entry = values["stages"].get(name, {})
    if TARGET in overrides and TARGET in entry:  # the class that it replaces may have had more
        old, new = (settings_class(str(each[TARGET])).model_fields for each in (entry, overrides))
        entry = {key: value for key, value in entry.items() if key in new or key not in old}
    # A size or a sweep sets values for all of a method's stages, and this job may lack some.
    stages = {
        key: settings
        for key, settings in (values["stages"] | {name: _merged(entry, overrides)}).items()
        if TARGET in (settings if isinstance(settings, dict) else ())
        or not packaged.built_in_target(key)
    }
    return {"stage": name, "stages": stages}


def _merged(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}


def explain(error: Exception) -> str:
    """Hydra's errors, as one message that says what to type."""
    cause = error.__cause__
    if isinstance(error, OverrideParseException):
        key, _, value = error.override.partition("=")
        return (
            f"Hydra cannot read {error.override}. Its value may need quotes, inside those of the "
            f"shell: \"{key}='{value}'\""
        )
    if isinstance(cause, OmegaConfBaseException) and isinstance(cause.parent_node, DictConfig):
        known = [str(key) for key in cause.parent_node if key != "hydra"]
        advice = suggestion(str(cause.key), known) if known else ""
        takes_more = str(cause.full_key).startswith(("trainer.", "logger.", "model.network."))
        if (takes_more or cause.key in (TARGET, "reader")) and "Did you mean" not in advice:
            advice = f"To add it, write +{cause.full_key}."
        return f"There is no setting {cause.full_key}. {advice}"
    message = re.split("Config search path|, set env var", str(error))[0].strip()
    return f"{message}: {cause}" if cause and not isinstance(cause, OSError) else message
