"""The command that makes another program's ONNX network a model."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vehreid.cli.options import AsJson, print_json
from vehreid.errors import InputError


def import_onnx(
    network: Annotated[Path, Argument(metavar="THEIRS.onnx", help="Another program's network.")],
    output: Annotated[Path, Argument(metavar="OUT.onnx", help="The file to write.")],
    mean: Annotated[
        str, Option(metavar="R,G,B", help="Subtracted from the pixels: one number, or three.")
    ],
    std: Annotated[str, Option(metavar="R,G,B", help="The pixels are then divided by this.")],
    scale: Annotated[
        int, Option(metavar="1|255", help="The value of white before the mean is subtracted.")
    ] = 1,
    bgr: Annotated[
        bool, Option("--bgr", help="The network takes blue first, and so do --mean and --std.")
    ] = False,
    size: Annotated[
        str | None, Option(metavar="HEIGHTxWIDTH", help="By default the network's own, if fixed.")
    ] = None,
    embedding: Annotated[
        str | None, Option(metavar="NAME", help="The output to use, if there are several.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make another program's ONNX network a model that evaluate, index and check take.

    For an export made by fast-reid, give --scale 255 --mean 0 --std 1.
    """
    from vehreid.inference import importing
    from vehreid.report.tables import printable

    difference = importing.import_onnx(
        network,
        output,
        mean=_numbers(mean, "--mean"),
        std=_numbers(std, "--std"),
        scale=scale,
        bgr=bgr,
        size=None if size is None else _height_and_width(size),
        embedding=embedding,
    )
    written = output.expanduser()
    if as_json:
        print_json(
            {"path": str(written), "bytes": written.stat().st_size, "difference": difference}
        )
    else:
        print(f"{printable(str(written))}: embeddings within {difference:.1e} of the network's own")


def _numbers(text: str, option: str) -> list[float]:
    try:
        return list(map(float, text.strip("[]() ").replace(",", " ").split()))
    except ValueError:
        raise InputError(
            f"{option} must be numbers such as 0.485,0.456,0.406, not {text}"
        ) from None


def _height_and_width(text: str) -> tuple[int, int]:
    if not (
        sides := re.fullmatch(r"(\d{1,9})(?:\s*[xX\u00d7,]\s*(\d{1,9}))?", text.strip("[]() "))
    ):
        raise InputError(f"--size must be HEIGHTxWIDTH, such as 256x128, not {text}")
    return int(sides[1]), int(sides[2] or sides[1])
