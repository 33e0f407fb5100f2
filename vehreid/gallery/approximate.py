"""A gallery's approximate FAISS index: a file made from its vectors, and made again as they change.

Images that came later are searched exactly, so the file may be old or absent but is never wrong.
"""

import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from vehreid.errors import InputError
from vehreid.files import replacing
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import EXACT, Ids
from vehreid.scoring.backend import faiss

log = logging.getLogger(__name__)

FILE = "index.safetensors"
MIN_CHANGES = 1000  # images added or removed before the index is built again
MIN_CHANGED_SHARE = 0.2  # of those that it holds, so that the cost per image stays constant
TRAINING_SIZE = 2**28  # vector elements

_FAISS_ERRORS = (RuntimeError, MemoryError)


class _DamagedIndexError(Exception):
    pass


def choose_type(store: GalleryStore, index_type: str) -> None:
    try:
        faiss.index_factory(store.width, index_type)
    except (*_FAISS_ERRORS, TypeError) as error:
        raise InputError(
            f"FAISS has no index of type {index_type!r} for vectors of {store.width} numbers: "
            f"{_cause(error)}"
        ) from None
    with store.writing_files():
        if index_type != store.settings().index_type:
            (store.folder / FILE).unlink(missing_ok=True)
            store.change_settings(index_type=index_type)


def refresh(store: GalleryStore) -> None:
    """Build the index if the gallery has changed enough since it was last built."""
    if store.settings().index_type == EXACT:
        return
    with store.writing_files():
        indexed = last_id = 0
        with suppress(_DamagedIndexError), _opened(store) as file:  # or absent
            ids = file.get_tensor("ids")
            indexed, last_id = len(ids), int(ids[-1])
        added = store.count(after=last_id)
        removed = indexed + added - store.count()
        if added + removed >= max(MIN_CHANGES, MIN_CHANGED_SHARE * indexed):
            _build(store, store.settings().index_type)


def read_or_rebuild(store: GalleryStore) -> tuple[Any, Ids] | None:
    """None if the file is damaged and cannot be built again, which leaves search exact."""
    try:
        return read(store)
    except _DamagedIndexError as error:
        log.warning("%s is damaged, so it is not used: %s", store.folder / FILE, error)
    with suppress(OSError, _DamagedIndexError), store.writing_files():
        (store.folder / FILE).unlink(missing_ok=True)
        if (index_type := store.settings().index_type) != EXACT:
            _build(store, index_type)
        return read(store)
    return None


def read(store: GalleryStore) -> tuple[Any, Ids]:
    """The index, and the id of each of its rows."""
    with _opened(store) as file:
        ids, content = file.get_tensor("ids"), file.get_tensor("index")
        if file.metadata() != _checksum(ids, content):
            raise ValueError("it does not match its checksum")
        with _allocating_at_most(len(content) + 2**30):  # room for the tables that FAISS derives
            index = faiss.deserialize_index(content, faiss.IO_FLAG_READ_ONLY)
        if (index.d, (index.ntotal,), ids.dtype) != (store.width, ids.shape, np.int64):
            raise ValueError("it is not this gallery's")
    return index, ids


def set_effort(index: Any, effort: int) -> None:
    for parameter in ("nprobe", "efSearch"):
        with suppress(RuntimeError):  # a type has one of them at most
            faiss.ParameterSpace().set_index_parameter(index, parameter, effort)


def _build(store: GalleryStore, index_type: str) -> None:
    if not (count := store.count()):
        (store.folder / FILE).unlink(missing_ok=True)
        return
    log.info("Building the %s index of %s images", index_type, f"{count:,}")
    try:
        index, id_blocks = faiss.index_factory(store.width, index_type), []
        if not index.is_trained:
            step = count * store.width // TRAINING_SIZE + 1
            index.train(np.concatenate([vectors[::step].copy() for _, vectors in store.blocks()]))
        for ids, vectors in store.blocks(size=TRAINING_SIZE // 4):
            index.add(vectors)
            id_blocks.append(ids)
        arrays = {"ids": np.concatenate(id_blocks), "index": faiss.serialize_index(index)}
    except _FAISS_ERRORS as error:  # most likely, too few images to train on as yet
        log.warning("It cannot be built, so these images are searched exactly: %s", _cause(error))
        return
    with replacing(store.folder / FILE) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, _checksum(*arrays.values())))


def _checksum(ids: Ids, content: Any) -> dict[str, str]:
    return {"crc32": str(zlib.crc32(content, zlib.crc32(ids.data)))}


def _cause(error: Exception) -> str:
    """FAISS's message, without the C++ function and line that come first."""
    return str(error).rpartition("failed: ")[2].strip()


@contextmanager
def _allocating_at_most(size: int) -> Iterator[None]:
    if not hasattr(faiss, "set_deserialization_vector_byte_limit"):  # an older FAISS
        yield
        return
    before = faiss.get_deserialization_vector_byte_limit()
    faiss.set_deserialization_vector_byte_limit(size)
    try:
        yield
    finally:
        faiss.set_deserialization_vector_byte_limit(before)


@contextmanager
def _opened(store: GalleryStore) -> Iterator[Any]:
    try:
        with safetensors.safe_open(store.folder / FILE, "np") as file:
            yield file
    except Exception as error:  # safetensors, NumPy and FAISS each have their own
        raise _DamagedIndexError(_cause(error)) from None
