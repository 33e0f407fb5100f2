"""The options that name a dataset, declared once for the commands that read one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from vehreid.cli.options import DEFAULT_CACHE, CacheDir
from vehreid.errors import InputError

if TYPE_CHECKING:
    from vehreid.data.records import Dataset

Name = Annotated[
    str | None,
    Option(
        help="synthetic, lookalike, custom, veri, vehicleid, veriwild or vric. "
        "With --root, custom by default."
    ),
]
Root = Annotated[Path | None, Option(help="The dataset's folder, or its CSV file.")]
Reader = Annotated[
    str | None,
    Option(metavar="MODULE.FUNCTION", help="Your own reader of labels, from the working folder."),
]
ReaderArg = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="An argument of --reader. Repeatable.")
]
Viewpoints = Annotated[Path | None, Option(help="A file or folder of viewpoint labels.")]
TestSize = Annotated[
    int | None, Option(help="VehicleID: 800, 1600, 2400. VERI-Wild: 3000, 5000, 10000.")
]
TestFraction = Annotated[float, Option(help="dataset.test_fraction, for data with no split.")]
Seed = Annotated[int, Option(help="dataset.seed: draws the built-in vehicles and random splits.")]


@dataclass(frozen=True)
class DatasetOptions:
    dataset: Name = None
    root: Root = None
    reader: Reader = None
    reader_arg: ReaderArg = None
    viewpoints: Viewpoints = None
    test_size: TestSize = None
    test_fraction: TestFraction = 0.25
    seed: Seed = 0
    cache_dir: CacheDir = DEFAULT_CACHE

    def open(self, protocol: str | None = None) -> "Dataset":
        from vehreid.config import parse
        from vehreid.data.datasets import open_dataset
        from vehreid.data.readers import DatasetConfig
        from vehreid.data.synthetic import default_config

        settings = dict(vars(self))
        own_data = self.root or self.reader
        settings["name"] = settings.pop("dataset") or ("custom" if own_data else "synthetic")
        if (arguments := settings.pop("reader_arg")) or self.reader:
            settings["reader"] = _reader_settings(self.reader, arguments or [])
        cache_dir = settings.pop("cache_dir").absolute()
        config = parse(DatasetConfig, settings)
        return open_dataset(config, default_config(config.name), cache_dir, protocol)


def _reader_settings(target: str | None, arguments: list[str]) -> dict[str, Any]:
    """Values are read as YAML, so that numbers and lists mean what they do in an override."""
    import yaml

    if not target:
        raise InputError("--reader-arg needs --reader")
    settings = {"_target_": target}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        try:
            settings[name] = yaml.safe_load(value)
        except yaml.YAMLError:
            settings[name] = value
        if not equals:
            raise InputError(f"--reader-arg must be NAME=VALUE, not {argument}")
    return settings


def with_dataset_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `DatasetOptions` in place of the command's `source` parameter."""
    fields = inspect.signature(DatasetOptions).parameters
    parameters = [
        shown.replace(kind=shown.KEYWORD_ONLY)
        for name, parameter in inspect.signature(command).parameters.items()
        for shown in (fields.values() if name == "source" else [parameter])
    ]

    @wraps(command, assigned=("__module__", "__name__", "__doc__"))
    def gathering(**options: Any) -> None:
        source = DatasetOptions(**{name: options.pop(name) for name in fields})
        command(source=source, **options)

    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering
