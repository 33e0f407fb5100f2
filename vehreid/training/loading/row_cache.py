"""Arrays with a row per image, computed once and memory-mapped by every process that reads them.

The file holds the rows, and then a checksum of each.
"""

import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray
from xxhash import xxh3_64_intdigest

from vehreid import files
from vehreid.console import track
from vehreid.data.sampling import Rows
from vehreid.distributed import from_all, from_first, rank, world_size
from vehreid.fingerprint import incidental
from vehreid.leases import lease
from vehreid.training.locks import job_lock

log = logging.getLogger(__name__)

CHUNK = 128  # rows; the same for any number of ranks, so that the result is too
SPARE_BYTES = 2 * 2**30  # left free for checkpoints
_CHECKSUM = np.dtype("<u8")

Compute = Callable[[Rows], NDArray[Any]]


@incidental
class CachedRows:
    """Indexed like an array. A row is checked when first read, and computed again if damaged."""

    def __init__(
        self, path: Path, shape: tuple[int, ...], dtype: DTypeLike, compute: Compute
    ) -> None:
        self.path, self.shape, self.dtype, self.compute = path, shape, np.dtype(dtype), compute
        self.row_bytes = int(np.prod(shape[1:])) * self.dtype.itemsize
        self.nbytes = len(self) * self.row_bytes
        self.file_bytes = self.nbytes + len(self) * _CHECKSUM.itemsize
        self._seed = xxh3_64_intdigest(path.name.encode())
        self._all = np.arange(len(self))
        self._checked = np.zeros(len(self), dtype=bool)
        self._has_warned = False

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> NDArray[Any]:
        rows = np.atleast_1d(self._all[index[0] if isinstance(index, tuple) else index])
        for row in rows[~self._checked[rows]].tolist():
            if self._checksum(row, self._rows[row]) != self._checksums[row]:
                self._repair(row)
            self._checked[row] = True
        return self._rows[index]

    def open(self) -> None:
        content = np.asarray(np.memmap(self.path, np.uint8, "r"))
        self._rows = content[: self.nbytes].view(self.dtype).reshape(self.shape)
        self._checksums = content[self.nbytes :].view(_CHECKSUM)

    def write(self, file: BinaryIO, chunk: Rows) -> None:
        values, first = np.ascontiguousarray(self.compute(chunk), self.dtype), int(chunk[0])
        checksums = [self._checksum(row, value) for row, value in enumerate(values, first)]
        file.seek(first * self.row_bytes)
        file.write(values.data)
        file.seek(self.nbytes + first * _CHECKSUM.itemsize)
        file.write(np.array(checksums, _CHECKSUM).data)

    def _checksum(self, row: int, value: NDArray[Any]) -> int:
        # Seeded by the file and the row, so that sound values in the wrong place fail too.
        return xxh3_64_intdigest(value.data, seed=self._seed ^ row)

    def _repair(self, row: int) -> None:
        if not self._has_warned:
            log.warning("%s is damaged. Its bad rows are computed again.", self.path)
            self._has_warned = True
        first = row - row % CHUNK  # a network's last bits can depend on what else is in the batch
        with files.naming(self.path), self.path.open("r+b") as file:
            self.write(file, self._all[first : first + CHUNK])
        self.open()


@incidental
def cached_rows(
    path: Path, shape: tuple[int, ...], dtype: DTypeLike, compute: Compute, what: str
) -> CachedRows | None:
    """The array at `path`, which all ranks build together if need be. None if there is no room."""
    cache, partial = CachedRows(path, shape, dtype, compute), path.with_suffix(".partial")
    lease(path)
    with job_lock(path.with_suffix(".lock"), f"caching {what}"):
        if not from_first(path.exists() and path.stat().st_size == cache.file_bytes):
            if not from_first(rank() == 0 and _start(partial, cache.file_bytes)):
                log.warning(
                    "%s has no room for %.1f GB of %s: streaming them.",
                    path.parent,
                    cache.file_bytes / 1e9,
                    what,
                )
                return None
            with files.naming(path), partial.open("r+b") as file:
                for chunk in track(chunks_of_rank(len(cache)), f"Caching {what}"):
                    cache.write(file, chunk)
                file.flush()
                os.fsync(file.fileno())
            from_all("written")
            if rank() == 0:
                partial.replace(path)
            from_all("in place")
        path.touch()  # for pruning by last use
        cache.open()
    return cache


def chunks_of_rank(rows: int) -> list[Rows]:
    return np.split(np.arange(rows), range(CHUNK, rows, CHUNK))[rank() :: world_size()]


def _start(partial: Path, size: int) -> bool:
    partial.unlink(missing_ok=True)
    if shutil.disk_usage(partial.parent).free < size + SPARE_BYTES:
        return False
    partial.touch()
    return True
