"""The command that writes the report of a job or of a sweep."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vehreid.cli.options import DEFAULT_CACHE, AsJson, CacheDir, Device, Trust, print_json
from vehreid.console import printable, show


def report(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="A finished job's folder, or a sweep's.")
    ],
    output: Annotated[Path | None, Option(help="By default FOLDER/report.html.")] = None,
    root: Annotated[Path | None, Option(help="Where the dataset is now, if it has moved.")] = None,
    max_images: Annotated[
        int, Option(min=1, help="The most test images to embed. Headline scores always cover all.")
    ] = 20_000,
    device: Device = None,
    trust: Trust = None,
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page.

    A job's has its scores, curves, mistakes and attention maps. A sweep's has its scores against
    the swept settings.
    """
    from vehreid.report.runs import is_job

    page = (output or folder / "report.html").expanduser().absolute()
    if is_job(folder):
        from vehreid.report.page import write_report

        warnings = write_report(
            folder, page, cache_dir.absolute(), max_images, root, device, trust or ()
        )
    else:
        from vehreid.report.sweep_page import write_sweep_report

        warnings = write_sweep_report(folder, page)
    if as_json:
        print_json({"path": str(page), "warnings": warnings})
    else:
        show(printable(str(page)))
