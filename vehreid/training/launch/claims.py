"""Sharing out one machine's GPUs among the jobs that run side by side on it."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def claim_gpus(gpus: list[str], count: int, cache_dir: Path) -> Iterator[list[str]]:
    """Wait until `count` of `gpus` are free of other jobs, and hold them."""
    folder = cache_dir / "gpus" / socket.gethostname()
    claimed: list[str] = []
    with ExitStack() as held:
        with FileLock(folder / "queue.lock"):  # one at a time, or two could each hold half
            while True:
                for gpu in gpus:
                    if len(claimed) < count and gpu not in claimed:
                        with suppress(Timeout):
                            held.enter_context(FileLock(folder / f"{gpu}.lock", timeout=0))
                            claimed.append(gpu)
                if len(claimed) == count:
                    break
                time.sleep(0.5)
        yield claimed
