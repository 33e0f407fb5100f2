"""Spending less time on giving memory back.

glibc hands each large tensor back to the kernel, which then has to fault in and zero its pages
again for the next one. On a CPU that takes up to a third of a step.
"""

import atexit
import ctypes
import gc
import platform

TRIM_THRESHOLD, MMAP_MAX = -1, -4  # from malloc.h


def keep_freed_memory() -> None:
    """For a process of our own: glibc's settings cannot be read, so they cannot be put back."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(MMAP_MAX, 0)
        libc.mallopt(TRIM_THRESHOLD, 2**31 - 1)
        libc.malloc_trim(0)  # what an earlier job of a sweep has freed


def skip_collection_at_exit() -> None:
    """For a process of our own. Collecting PyTorch's and Lightning's objects takes a second."""
    atexit.register(gc.freeze)
