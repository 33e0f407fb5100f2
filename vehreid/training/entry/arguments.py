"""Putting a command's arguments into the form that Hydra needs."""

from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from vehreid.training.entry.fine_tuning import header_of

_PATHS = "root", "viewpoints", "output_dir", "cache_dir", "start_from", "file"
_CHOOSING_THE_STAGE = "stage", "experiment", "ablation"


def completed(arguments: Sequence[str]) -> list[str]:
    """With quotes round the paths that need them, and the stage that a `start_from` implies."""
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    quoted = [_with_path_quoted(argument, sweeping) for argument in arguments]
    given = {each.partition("=")[0].lstrip("+"): each for each in quoted}
    composes_afresh = not any(each.startswith(("--config-name", "-cn")) for each in arguments)
    if "stage.start_from" in given and composes_afresh and not given.keys() & _CHOOSING_THE_STAGE:
        override = OverridesParser.create().parse_override(given["stage.start_from"])
        if isinstance(file := override.value(), str):
            header = header_of(file)
            place = quoted.index(given["stage.start_from"])  # overrides must stand together
            quoted.insert(place, f"stage={header.model.stage_for(header.kind)}")
    return quoted


def _with_path_quoted(argument: str, sweeping: bool) -> str:
    """Hydra refuses `données` and `cars (2024)`, and takes `2024_01` for a number."""
    key, _, value = argument.partition("=")
    if (
        not value
        or key.lstrip("+").rpartition(".")[2] not in _PATHS
        or value.startswith(("'", '"', "${"))
    ):
        return argument
    if sweeping and value.startswith(("choice(", "sort(", "shuffle(")):
        return argument
    paths = value.split(",") if sweeping else [value]
    return f"{key}={','.join(path if _is_read_as_typed(path) else _quoted(path) for path in paths)}"


def _is_read_as_typed(path: str) -> bool:
    try:
        read = OverridesParser.create().parse_override(f"key={path}").value()
    except HydraException:
        return False
    return read is None or isinstance(read, str)  # which may have had its escapes read


def _quoted(path: str) -> str:
    return QuotedString(path, Quote.single).with_quotes()
