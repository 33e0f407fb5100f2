"""Spending less time on giving memory back.

glibc hands each large tensor back to the kernel, which then has to fault in and zero its pages
again for the next one. On a CPU that takes up to a third of a step.
"""

import atexit
import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4  # from malloc.h
KEEPING = {MMAP_MAX: 0, TRIM_THRESHOLD: 2**31 - 1}
# Where glibc's own thresholds end up, in a program that has freed a large array.
USUAL = {MMAP_MAX: 2**16, MMAP_THRESHOLD: 2**25, TRIM_THRESHOLD: 2**26}


def keep_freed_memory() -> None:
    """For a process of our own."""
    _tune(KEEPING)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """For a while, in the user's process."""
    _tune(KEEPING)
    try:
        yield
    finally:
        _tune(USUAL)


def skip_collection_at_exit() -> None:
    """For a process of our own. Collecting PyTorch's and Lightning's objects takes a second."""
    atexit.register(gc.freeze)


def _tune(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in settings.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
