"""The terminal: results on standard output; notices, errors and progress on standard error.

Names come from users' files, so whatever is printed here has its control codes escaped.
"""

import logging
from collections.abc import Iterable
from operator import length_hint
from typing import Any, TypeVar

from rich import markup, progress
from rich.console import Console
from rich.protocol import is_renderable
from rich.text import Text

from vehreid.fingerprint import incidental

T = TypeVar("T")


def printable(text: str) -> str:
    """A name on one line, with its control codes, and any bytes that are no text, escaped."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class _PlainConsole(Console):
    """Text stays text, in a table's cells too: no markup, emoji codes or terminal commands."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, **options)

    def render_str(self, text: str, **options: Any) -> Text:
        lines = text.expandtabs().split("\n")
        return super().render_str("\n".join(map(printable, lines)), **options)


console = _PlainConsole(stderr=True, soft_wrap=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else None
        console.print(self.format(record), style=style)


def show(*results: object) -> None:
    """Print strings and Rich tables on standard output.

    Line breaks are kept, so pass a name through `printable` where a line stands for one item.
    """
    output = _PlainConsole()
    for result in results:
        shown = result if is_renderable(result) else str(result)
        output.print(shown, soft_wrap=isinstance(shown, str))


def show_notices(shown: bool = True) -> None:
    """Send the package's log to the console, or silence both, as all ranks but one do."""
    console.quiet = not shown
    logger = logging.getLogger("vehreid")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)


def show_error(message: object) -> None:
    console.quiet = False
    console.print(f"Error: {message}", style="red")


@incidental
def track(items: Iterable[T], description: str) -> Iterable[T]:
    """Iterate under a progress bar that leaves no trace."""
    hidden = not console.is_terminal or length_hint(items) < 2
    label = markup.escape(printable(description))
    return progress.track(items, label, console=console, transient=True, disable=hidden)
