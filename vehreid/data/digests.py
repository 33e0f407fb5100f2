"""Content digests of images, and the fingerprint of a whole dataset."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import filterfalse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vehreid.data.boxes import split_box
from vehreid.data.memo import KEY, Memo
from vehreid.data.records import Dataset, Records
from vehreid.data.stamps import stamp
from vehreid.errors import InputError

Paths = Sequence[str] | NDArray[np.str_]

_READERS = 8
_seen: ContextVar[dict[str, bytes]] = ContextVar("seen")  # by image, within `looking_once`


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
    token = _seen.set(_seen.get({}))
    try:
        yield
    finally:
        _seen.reset(token)


def file_digests(paths: Paths, cache_dir: Path | None) -> NDArray[np.bytes_]:
    """One content digest per image. A file in the cache is read again only if its stamp changed."""
    images, seen = _listed(paths), _seen.get({})
    if unseen := list(dict.fromkeys(filterfalse(seen.__contains__, images))):
        seen.update(zip(unseen, _current_digests(unseen, cache_dir), strict=True))
    return np.array([seen[image] for image in images], dtype=KEY)


def readable_digests(
    paths: list[str], cache_dir: Path | None
) -> tuple[dict[str, bytes], dict[str, str]]:
    """The digest of each readable image, and the cause for each of the others."""
    unreadable: dict[str, str] = {}
    while True:
        readable = [path for path in paths if path not in unreadable]
        try:
            digests = file_digests(readable, cache_dir).tolist()
            return dict(zip(readable, digests, strict=True)), unreadable
        except UnreadableFilesError as error:
            unreadable |= error.causes


def require_unchanged(paths: Paths, cache_dir: Path | None) -> None:
    """Raise if an image differs from what it was when first seen within `looking_once`."""
    seen = _seen.get({})
    images = [image for image in dict.fromkeys(_listed(paths)) if image in seen]
    for image, digest in zip(images, _current_digests(images, cache_dir), strict=True):
        if digest != seen[image]:
            raise InputError(
                f"{image} changed while it was being read. "
                "Run again once nothing is writing to the images."
            )


def forget(paths: Paths) -> None:
    """Have `looking_once` look at these files again, for the caller has just rewritten them."""
    for path in _listed(paths):
        _seen.get({}).pop(path, None)


def dataset_fingerprint(dataset: Dataset, cache_dir: Path) -> str:
    """A digest of every label, split, row order and image, but not of where the files lie."""
    splits = [dataset.train, dataset.val, dataset.query, dataset.gallery]
    records = Records.join(splits)
    columns = records.columns()
    del columns["burst"]  # it follows from the rest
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


def _listed(paths: Paths) -> Sequence[str]:
    return paths.tolist() if isinstance(paths, np.ndarray) else paths


def _current_digests(images: list[str], cache_dir: Path | None) -> list[bytes]:
    """A box's digest is made of its file's and of where it lies."""
    parts = {image: split_box(image) for image in images if "#" in image}
    files = list(dict.fromkeys(parts[image][0] if image in parts else image for image in images))
    try:
        digests = dict(zip(files, _whole_file_digests(files, cache_dir).tolist(), strict=True))
    except UnreadableFilesError as error:
        causes = ((image, error.causes.get(split_box(image)[0])) for image in images)
        raise UnreadableFilesError({image: cause for image, cause in causes if cause}) from None
    for image, (file, box) in parts.items():
        if box:
            digests[image] = _digest(digests[file] + repr(tuple(box)).encode())
    return [digests[image] for image in images]


def _whole_file_digests(files: list[str], cache_dir: Path | None) -> NDArray[np.bytes_]:
    keys = _stamp_keys(files)
    memo = Memo(cache_dir and cache_dir / "digests.npy", KEY)
    digests, known = memo.look_up(keys)
    digests[~known] = _read_digests([files[row] for row in np.flatnonzero(~known)])
    settled = ~known & (keys != b"")
    memo.add(keys[settled], digests[settled])
    return digests


def _stamp_keys(files: list[str]) -> NDArray[np.bytes_]:
    """Empty for a file that is too fresh to have a stamp."""
    keys, causes = [], {}
    for file in files:
        try:
            stamped = stamp(file)
        except OSError as error:
            causes[file] = str(error.strerror)
        else:
            keys.append(_digest(f"{stamped} {file!a}".encode()) if stamped else b"")
    if causes:
        raise UnreadableFilesError(causes)
    return np.array(keys, dtype=KEY)


def _read_digests(files: list[str]) -> NDArray[np.bytes_]:
    digests = np.zeros(len(files), dtype=KEY)
    causes = {}

    def fill(first_row: int) -> None:
        for row in range(first_row, len(files), _READERS):
            try:
                digests[row] = _digest(Path(files[row]).read_bytes())
            except OSError as error:
                causes[files[row]] = str(error.strerror)

    with ThreadPoolExecutor(_READERS) as pool:
        list(pool.map(fill, range(_READERS)))
    if causes:
        raise UnreadableFilesError(dict(sorted(causes.items())))
    return digests


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[: KEY.itemsize].encode()
