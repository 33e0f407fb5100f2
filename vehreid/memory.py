"""Spending less time on giving memory back.

glibc hands each large tensor back to the kernel, which then has to fault in and zero its pages
again for the next one. On a CPU that takes up to a third of a step.
"""

import atexit
import ctypes
import gc
import platform
import threading
from functools import cache

TRIM_THRESHOLD, MMAP_MAX = -1, -4  # from malloc.h
LARGEST_REUSED_BYTES = 2**25 - 2**16  # by an untuned glibc
REUSED_PIXELS = 400_000  # a ResNet-50's maps of so many stay below that

_keeping = threading.Event()


def keep_freed_memory() -> None:
    """For a process of our own: glibc's settings cannot be read, so they cannot be put back."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(MMAP_MAX, 0)
        libc.mallopt(TRIM_THRESHOLD, 2**31 - 1)
        libc.malloc_trim(0)  # what an earlier job of a sweep has freed
        _keeping.set()


def images_at_once(batch: int, height: int, width: int) -> int:
    """How many of a batch a network should take at a time on a CPU, for its memory to be reused."""
    if _keeping.is_set():
        return batch
    _free_large_block()
    return min(batch, max(1, REUSED_PIXELS // (height * width)))


@cache
def _free_large_block() -> None:
    """By itself, glibc reuses blocks up to the size of the largest that it has seen freed."""
    bytes(LARGEST_REUSED_BYTES)


@cache
def skip_collection_of_imports() -> None:
    """Call it once the libraries are loaded. A sweep then clears up after each job much sooner."""
    gc.freeze()


def skip_collection_at_exit() -> None:
    """For a process of our own. Collecting PyTorch's and Lightning's objects takes a second."""
    atexit.register(gc.freeze)
