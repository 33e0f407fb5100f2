"""Starting from a model file, which brings its own architecture."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from vehreid.components import TARGET, locate_subclass, targets_in
from vehreid.config import flatten
from vehreid.console import console
from vehreid.errors import InputError
from vehreid.inference.header import Header

_NOT_OF_THE_NETWORK: dict[str, Any] = {
    "backbone": {"file", "pretrained", "checkpointing"},
    "views": True,
}


def header_of(file: str) -> Header:
    from vehreid.inference.model_file import read_model_header  # PyTorch is slow to import

    path = Path(file).expanduser()
    if path.is_dir():
        raise InputError(f"start_from={file} is a folder. Name the model file in it.")
    return read_model_header(path)


def with_files_architecture(values: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
    """The `model` settings: a `start_from` file's, except for the keys that were `given`."""
    model = values["model"]
    for name, settings in values["stages"].items():
        if isinstance(settings, dict) and settings.get("start_from") and TARGET in settings:
            from vehreid.training.stage.base import Stage

            file = str(settings["start_from"])
            header = header_of(file)
            stage = locate_subclass(settings[TARGET], f"stages.{name}.{TARGET}", Stage)
            ignored: Any = stage.ignores
            stored = header.model.model_dump(mode="json", exclude=ignored | _NOT_OF_THE_NETWORK)
            if header.model.name != model["name"]:
                stored = {key: stored.get(key) for key in ("image_size", *stage.borrows)}
            if header.model.name != model["name"] and not _offers(stored, stage.borrows):
                raise InputError(
                    f"{file} holds a {header.model.name} model, which stage={values['stage']} does "
                    f"not train. Give stage={header.model.stage_for(header.kind)}."
                )
            adopted = _adopted(model, stored, "model", given)
            # Opening a file imports nothing that it names, and neither does starting from it.
            for target in set(targets_in(adopted)) - set(targets_in(model)):
                raise InputError(
                    f"{file} is built from {target}. To run that code, name it as when the model "
                    "was trained, such as in +model.network._target_."
                )
            before = flatten(model, "model.")
            changes = [
                f"{k}={v}" for k, v in flatten(adopted, "model.").items() if before.get(k) != v
            ]
            if changes:
                console.print(f"As in {file}: {', '.join(changes)}")
            model = adopted
    return model


def _offers(stored: Mapping[str, Any], networks: Collection[str]) -> bool:
    return bool(networks) and all(stored[network] for network in networks)


def _adopted(own: Any, stored: Any, key: str, given: Collection[str]) -> Any:
    is_given_below = any(name.startswith(f"{key}.") for name in given)
    if key in given and key != "model":
        return own
    if isinstance(own, dict) and isinstance(stored, dict):
        return own | {
            name: _adopted(own.get(name), value, f"{key}.{name}", given)
            for name, value in stored.items()
        }
    return own if is_given_below else stored
