"""The command that writes a job's report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vehreid.cli.options import DEFAULT_CACHE, AsJson, CacheDir, Device, print_json


def report(
    job: Annotated[Path, Argument(metavar="JOB", help="A finished job's folder.")],
    output: Annotated[Path | None, Option(help="By default JOB/report.html.")] = None,
    root: Annotated[Path | None, Option(help="Where the dataset is now, if it has moved.")] = None,
    max_images: Annotated[
        int, Option(min=1, help="The most test images to embed. Headline scores always cover all.")
    ] = 20_000,
    device: Device = None,
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page with a job's scores, curves, mistakes and attention maps."""
    from vehreid.report.page import write_report

    page = (output or job / "report.html").expanduser().absolute()
    warnings = write_report(job, page, cache_dir.absolute(), max_images, root, device)
    if as_json:
        print_json({"path": str(page), "warnings": warnings})
    else:
        print(page)
