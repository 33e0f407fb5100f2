"""Locks between jobs. The operating system frees one when its holder dies, however it dies."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from vehreid.distributed import from_first, rank

log = logging.getLogger(__name__)


@contextmanager
def job_lock(path: Path, what: str) -> Iterator[None]:
    """Held by rank 0 for all the ranks, which must all enter."""
    lock = FileLock(path)
    # Short waits, agreed by all ranks, so that hours of waiting never time a collective out.
    if not from_first(_acquired(lock, seconds=0)):
        log.info("Waiting for another job to finish %s", what)
        while not from_first(_acquired(lock, seconds=5)):
            pass
    try:
        yield
    finally:
        lock.release()


def _acquired(lock: FileLock, seconds: float) -> bool:
    if rank() == 0:
        with suppress(Timeout):
            lock.acquire(timeout=seconds)
    return lock.is_locked
