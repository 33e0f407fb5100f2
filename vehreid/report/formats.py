"""Tables as Markdown or LaTeX, and cells for a spreadsheet. Names stay text in each."""

import re
from collections.abc import Sequence
from typing import Any

from vehreid.console import printable

Table = Sequence[Sequence[str]]  # its first row is the header

# An underscore inside a word is plain text already.
_MARKDOWN = re.compile(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "±": r"$\pm$",
        **{special: f"\\{special}" for special in "&%$#_{}"},
    }
)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(" ".join(text.split())))


def to_markdown(table: Table) -> str:
    header, *rows = (list(map(markdown_text, row)) for row in table)
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (header, ["-" * width for width in widths], *rows)
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def to_latex(table: Table) -> str:
    """For the booktabs package."""
    header, *rows = (
        " & ".join(printable(cell).translate(_LATEX) for cell in row) + r" \\" for row in table
    )
    opening = rf"\begin{{tabular}}{{{'l' * len(table[0])}}}"
    lines = (opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}")
    return "\n".join(lines) + "\n"


def spreadsheet_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
