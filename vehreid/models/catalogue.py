"""From the names in settings and in model files to the classes that they stand for."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, SerializeAsAny

from vehreid import methods
from vehreid.components import TARGET, locate_subclass
from vehreid.errors import InputError
from vehreid.models.architecture import Architecture
from vehreid.models.imported import IMPORTED, ImportedArchitecture


class UnopenedArchitecture(Architecture):
    """The settings of a user's own class, as a file has them. The class is not imported."""

    model_config = ConfigDict(extra="allow")


def typed_architecture(values: Any) -> Any:
    """This imports the class that `_target_` names, if there is one."""
    if not isinstance(values, Mapping):
        return values
    if target := values.get(TARGET):
        return locate_subclass(target, f"model.{TARGET}", Architecture).model_validate(values)
    known = [module.name for module in pkgutil.iter_modules(methods.__path__)]
    if (name := values.get("name")) not in known:
        raise InputError(f"this version of vehreid knows no method {name!r}")
    module = import_module(f"{methods.__name__}.{name}.architecture")
    return module.ARCHITECTURE.model_validate(values)


def _without_importing(values: Any) -> Any:
    if isinstance(values, Mapping) and values.get(TARGET):
        return UnopenedArchitecture.model_validate(values)
    if isinstance(values, Mapping) and values.get("name") == IMPORTED:
        return ImportedArchitecture.model_validate(values)
    return typed_architecture(values)


ArchitectureInJob = Annotated[SerializeAsAny[Architecture], BeforeValidator(typed_architecture)]
ArchitectureInFile = Annotated[SerializeAsAny[Architecture], BeforeValidator(_without_importing)]


def kind_of(embedder: type, architecture: Architecture) -> str:
    """An embedder's name in a model file. That of a user's class is its dotted name."""
    path = f"{embedder.__module__}.{embedder.__qualname__}"
    return next((kind for kind, known in architecture.kinds.items() if known == path), path)
