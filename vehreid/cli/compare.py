"""The command that sets jobs side by side."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vehreid.cli.options import AsJson, print_json

log = logging.getLogger(__name__)


class Format(StrEnum):
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


def compare(
    jobs: Annotated[list[Path], Argument(help="Jobs' folders, or their parents.")],
    output_format: Annotated[Format, Option("--format")] = Format.markdown,
    html: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also draw the scores on a page.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Set jobs side by side, averaged over seeds, and choose between them by validation mAP.

    The first job's row is the baseline.
    """
    from vehreid.report import comparison_table as table
    from vehreid.report.comparison import Comparison

    comparison = Comparison.read(jobs)
    if html:
        from vehreid.report.sweep_page import write_sweep_page

        write_sweep_page(comparison, html.stem, html.expanduser())
    if output_format == Format.markdown and not as_json:
        print(table.to_markdown(comparison), end="")
        return
    for note in table.notes(comparison):  # on standard error, since a program reads the rest
        log.info(note)
    if as_json:
        print_json(table.records(comparison))
    else:
        print((table.to_csv if output_format == Format.csv else table.to_latex)(comparison), end="")
