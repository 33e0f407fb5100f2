"""Notices and progress bars, on standard error."""

import logging
from collections.abc import Iterable
from operator import length_hint
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")

# No markup: file names and labels are printed as they are.
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else None
        console.print(self.format(record), style=style)


def show_notices(shown: bool = True) -> None:
    """Send the package's log to the console, or silence both, as all ranks but one do."""
    console.quiet = not shown
    logger = logging.getLogger("vehreid")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)


def show_error(message: object) -> None:
    console.quiet = False
    console.print(f"Error: {message}", style="red")


def track(items: Iterable[T], description: str) -> Iterable[T]:
    """Iterate under a progress bar that leaves no trace."""
    hidden = not console.is_terminal or length_hint(items) < 2
    return progress.track(items, description, console=console, transient=True, disable=hidden)
