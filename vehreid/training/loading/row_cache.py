"""Arrays with a row per image, computed once and memory-mapped by every process that reads them."""

import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vehreid.console import track
from vehreid.data.sampling import Rows
from vehreid.distributed import from_all, from_first, rank, world_size
from vehreid.fingerprint import incidental
from vehreid.training.locks import job_lock

log = logging.getLogger(__name__)

CHUNK = 128  # rows; the same for any number of ranks, so that the result is too
SPARE_BYTES = 2 * 2**30  # left free for checkpoints


@incidental
def cached_rows(
    path: Path,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    compute: Callable[[Rows], NDArray[Any]],
    what: str,
) -> NDArray[Any] | None:
    """The array at `path`, which all ranks build together if need be. None if there is no room."""
    row_bytes = int(np.prod(shape[1:])) * np.dtype(dtype).itemsize
    size = shape[0] * row_bytes
    partial = path.with_suffix(".partial")
    with job_lock(path.with_suffix(".lock"), f"caching {what}"):
        if not from_first(path.exists() and path.stat().st_size == size):
            if not from_first(rank() == 0 and _start(partial, size)):
                log.warning(
                    "%s has no room for %.1f GB of %s: streaming them.",
                    path.parent,
                    size / 1e9,
                    what,
                )
                return None
            with partial.open("r+b") as file:
                for chunk in track(chunks_of_rank(shape[0]), f"Caching {what}"):
                    file.seek(int(chunk[0]) * row_bytes)
                    file.write(np.ascontiguousarray(compute(chunk), dtype).data)
                file.flush()
                os.fsync(file.fileno())
            from_all("written")
            if rank() == 0:
                partial.replace(path)
            from_all("in place")
        path.touch()  # for pruning by last use
        return np.asarray(np.memmap(path, dtype, "r", shape=shape))


def chunks_of_rank(rows: int) -> list[Rows]:
    return np.split(np.arange(rows), range(CHUNK, rows, CHUNK))[rank() :: world_size()]


def _start(partial: Path, size: int) -> bool:
    partial.unlink(missing_ok=True)
    if shutil.disk_usage(partial.parent).free < size + SPARE_BYTES:
        return False
    partial.touch()
    return True
