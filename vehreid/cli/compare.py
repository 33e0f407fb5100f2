"""The command that sets jobs side by side."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vehreid.cli.options import AsJson, print_json


class Format(StrEnum):
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


def compare(
    jobs: Annotated[list[Path], Argument(help="Jobs' folders, or their parents.")],
    output_format: Annotated[Format, Option("--format")] = Format.markdown,
    as_json: AsJson = False,
) -> None:
    """Set jobs side by side, averaged over seeds. The first job's row is the baseline."""
    from vehreid.report import comparison_table as table
    from vehreid.report.comparison import read_groups

    groups = read_groups(jobs)
    if as_json:
        print_json(table.records(groups, groups[0]))
    elif output_format == Format.csv:
        print(table.to_csv(groups, groups[0]), end="")
    else:
        write = table.to_latex if output_format == Format.latex else table.to_markdown
        print(write(table.for_reading(groups, groups[0])), end="")
