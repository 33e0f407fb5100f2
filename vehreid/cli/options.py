"""What several commands share."""

import json
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A job's model.safetensors.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default a GPU, if any.")]
Trust = Annotated[
    list[str] | None,
    Option(
        "--trust",
        metavar="MODULE",
        help="Your own module that the model is built from, and that may be imported. Repeatable.",
    ),
]
CacheDir = Annotated[
    Path,
    Option(
        envvar="VEHREID_CACHE",
        callback=lambda path: path.expanduser(),  # no shell does it after `--cache-dir=`
        help="The store, as in training.",
    ),
]

DEFAULT_CACHE = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "vehreid").expanduser()


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))
