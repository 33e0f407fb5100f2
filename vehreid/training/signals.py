"""How a process stops."""

import os
import signal
import threading
import time


class Stopped(SystemExit):
    """By a signal. The exit code is 128 plus its number, as a shell would report it."""


def exit_on_signals() -> None:
    """Unwind on Ctrl-C or SIGTERM, so that children are stopped and runs are closed."""

    def stop(number: int, _: object) -> None:
        raise Stopped(128 + number)

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)


def exit_with_parent(parent: int) -> None:
    """Stop when the parent is gone, even if it was killed with no time to say so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
