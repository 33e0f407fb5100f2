"""How a process stops."""

import os
import signal
import sys
import threading
import time


def exit_on_sigterm() -> None:
    """Stop as on Ctrl-C, so that children are stopped and runs are closed."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def exit_with_parent(parent: int) -> None:
    """Stop when the parent is gone, even if it was killed with no time to say so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
