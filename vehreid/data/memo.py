"""A table in the cache that remembers what was slow to find out about images."""

import hashlib
import io
import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vehreid.errors import InputError
from vehreid.files import write

log = logging.getLogger(__name__)

KEY = np.dtype("S32")  # 128 bits, in hexadecimal
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class Memo:
    """Values by key, in a .npy file that ends in its checksum. A damaged file counts as empty.

    Without a file, nothing is remembered.
    """

    def __init__(self, file: Path | None, value: DTypeLike) -> None:
        self.file = file
        self._row = np.dtype([("key", KEY), ("value", value)])

    def look_up(self, keys: NDArray[np.bytes_]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Each key's value, and whether it is known. The others are zero."""
        values = np.zeros(len(keys), dtype=self._row["value"])
        table = self._load() if len(keys) else np.empty(0, dtype=self._row)
        if not len(table):
            return values, np.zeros(len(keys), dtype=bool)
        rows = table[np.searchsorted(table["key"], keys).clip(max=len(table) - 1)]
        known = rows["key"] == keys
        values[known] = rows["value"][known]
        return values, known

    def add(self, keys: NDArray[np.bytes_], values: NDArray[Any]) -> None:
        # No lock is needed: losing a race only means that some images are read once more.
        if not (self.file and len(keys)):
            return
        added = np.empty(len(keys), dtype=self._row)
        added["key"], added["value"] = keys, values
        table, stream = np.concatenate([added, self._load()]), io.BytesIO()
        np.save(stream, table[np.unique(table["key"], return_index=True)[1]])
        stream.write(hashlib.sha256(stream.getvalue()).digest())
        try:
            write(self.file, stream.getvalue())
        except (OSError, InputError) as error:
            log.warning("Cannot save %s (%s), so the images will be read again", self.file, error)

    def _load(self) -> NDArray[np.void]:
        """The rows, sorted by key."""
        nothing = np.empty(0, dtype=self._row)
        try:
            stored = self.file.read_bytes() if self.file else b""
        except OSError:
            return nothing
        content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return nothing
        table: NDArray[np.void] = np.load(io.BytesIO(content))
        return table if table.dtype == self._row else nothing
