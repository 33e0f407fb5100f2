"""The command that writes a model as ONNX."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from vehreid.cli.options import AsJson, ModelFile, Trust, print_json


def export(
    model: ModelFile,
    output: Annotated[Path, Argument(metavar="OUT.onnx", help="The file to write.")],
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Write a model as ONNX, for any batch size, after checking it against PyTorch."""
    from vehreid.console import printable
    from vehreid.inference import export as exporting

    difference = exporting.export(model, output, trust or ())
    if as_json:
        print_json({"path": str(output), "bytes": output.stat().st_size, "difference": difference})
    else:
        print(f"{printable(str(output))}: embeddings within {difference:.1e} of PyTorch's")
