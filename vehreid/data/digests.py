"""Content digests of image files, and the fingerprint of a whole dataset."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.files import replacing

log = logging.getLogger(__name__)

_DIGEST = np.dtype("S32")  # 128 bits, in hexadecimal
# File times are coarse, up to 2 s, so a file this fresh could change again and keep its signature.
_SETTLING_NS = 2_000_000_000
_READERS = 8
_seen: ContextVar[dict[str, bytes]] = ContextVar("seen")  # by path, within `looking_once`


class UnreadableFilesError(InputError):
    """Files that are missing or cannot be read, each with its cause."""

    def __init__(self, causes: dict[str, str]) -> None:
        super().__init__(causes)
        self.causes = causes

    def __str__(self) -> str:
        examples = [f"{path}: {cause}" for path, cause in list(self.causes.items())[:5]]
        return "\n  ".join([f"{len(self.causes):,} file(s) cannot be read, such as", *examples])


@contextmanager
def looking_once() -> Iterator[None]:
    """Within this, a file keeps the digest that it first had, and is not looked at again."""
    token = _seen.set({})
    try:
        yield
    finally:
        _seen.reset(token)


def file_digests(paths: Sequence[str] | NDArray[np.str_], cache_dir: Path) -> NDArray[np.bytes_]:
    """One content digest per file. A file is read again only if its stat signature has changed."""
    files = paths.tolist() if isinstance(paths, np.ndarray) else paths
    seen = _seen.get({})
    if unseen := [file for file in dict.fromkeys(files) if file not in seen]:
        seen.update(zip(unseen, _memoised_digests(unseen, cache_dir).tolist(), strict=True))
    return np.array([seen[file] for file in files], dtype=_DIGEST)


def dataset_fingerprint(dataset: Dataset, cache_dir: Path) -> str:
    """A digest of every label, split, row order and image, but not of where the files lie."""
    splits = [dataset.train, dataset.val, dataset.query, dataset.gallery]
    records = Records.join(splits)
    columns = records.columns()
    # A query ignores its own file in the gallery, so which rows share a path matters too.
    first_rows: dict[str, int] = {}
    columns["path"] = np.array(
        [first_rows.setdefault(path, row) for row, path in enumerate(records.path.tolist())]
    )
    roads = dataset.roads and (dataset.roads.cameras, dataset.roads.distances.tolist())
    labels = {name: column.tolist() for name, column in columns.items()}
    described = json.dumps([dataset.protocol, roads, [len(split) for split in splits], labels])
    contents = file_digests(records.path, cache_dir)
    return hashlib.sha256(described.encode() + contents.tobytes()).hexdigest()[:32]


def _memoised_digests(files: list[str], cache_dir: Path) -> NDArray[np.bytes_]:
    signatures, settled = _signatures(files)
    memo_file = cache_dir / "digests.npy"
    digests = _look_up(_load_memo(memo_file), signatures)
    new = digests == b""
    if new.any():
        digests[new] = read_digests([files[row] for row in np.flatnonzero(new)])
    if (new & settled).any():
        _add_to_memo(memo_file, np.stack([signatures, digests])[:, new & settled])
    return digests


def _signatures(files: list[str]) -> tuple[NDArray[np.bytes_], NDArray[np.bool_]]:
    """Each file's stat signature, and whether it is old enough to be trusted."""
    settled_before = time.time_ns() - _SETTLING_NS
    signatures, settled, causes = [], [], {}
    for file in files:
        try:
            stat = os.stat(file)  # noqa: PTH116 (a Path per file would double the time)
        except OSError as error:
            causes[file] = str(error.strerror)
            continue
        signature = (str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
        signatures.append(hashlib.sha256(repr(signature).encode()).hexdigest())
        settled.append(stat.st_ctime_ns < settled_before)
    if causes:
        raise UnreadableFilesError(causes)
    return np.array(signatures, dtype=_DIGEST), np.array(settled, dtype=bool)


def read_digests(files: list[str]) -> NDArray[np.bytes_]:
    digests = np.zeros(len(files), dtype=_DIGEST)
    causes = {}

    def fill(first_row: int) -> None:
        for row in range(first_row, len(files), _READERS):
            try:
                digests[row] = hashlib.sha256(Path(files[row]).read_bytes()).hexdigest()
            except OSError as error:
                causes[files[row]] = str(error.strerror)

    with ThreadPoolExecutor(_READERS) as pool:
        list(pool.map(fill, range(_READERS)))
    if causes:
        raise UnreadableFilesError(dict(sorted(causes.items())))
    return digests


def _load_memo(file: Path) -> NDArray[np.bytes_]:
    """(2, n): sorted signatures, and their digests."""
    try:
        return np.load(file)
    except (OSError, ValueError, EOFError):  # absent or damaged: either way it is built again
        return np.empty((2, 0), dtype=_DIGEST)


def _look_up(memo: NDArray[np.bytes_], signatures: NDArray[np.bytes_]) -> NDArray[np.bytes_]:
    """The remembered digests, empty where there is none."""
    known, digests = memo
    if len(known) == 0:
        return np.zeros_like(signatures)
    rows = np.searchsorted(known, signatures).clip(max=len(known) - 1)
    return np.where(known[rows] == signatures, digests[rows], b"")


def _add_to_memo(file: Path, entries: NDArray[np.bytes_]) -> None:
    # No lock is needed: losing a race only means that some files are read once more.
    memo = np.concatenate([_load_memo(file), entries], axis=1)
    _, rows = np.unique(memo[0], return_index=True)
    try:
        with replacing(file) as partial, partial.open("wb") as stream:
            np.save(stream, np.ascontiguousarray(memo[:, rows]))
    except OSError as error:
        log.warning("Cannot save %s (%s), so the images will be read again next time", file, error)
