"""How a process stops."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from vehreid.errors import describe


class Stopped(SystemExit):
    """By a signal. The exit code is 128 plus its number, as a shell would report it."""


def exit_on_signals() -> None:
    """Unwind on Ctrl-C or SIGTERM, so that children are stopped and runs are closed."""

    def stop(number: int, _: object) -> None:
        raise Stopped(128 + number)

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)


@contextmanager
def exit_at_once_on_failure(report: Callable[[str], None]) -> Iterator[None]:
    """For one rank of several. The others wait in a collective, so an orderly exit could hang, and
    going on to a sweep's next job would answer them with the wrong messages."""
    try:
        yield
    except Stopped as stop:
        os._exit(cast(int, stop.code))
    except Exception as error:
        try:
            report(describe(error))
        finally:
            os._exit(1)


def exit_with_parent(parent: int) -> None:
    """Stop when the parent is gone, even if it was killed with no time to say so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
