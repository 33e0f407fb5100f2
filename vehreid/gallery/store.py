"""A gallery's vectors and names, in SQLite, whose transactions survive crashes and rivals."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
from filelock import FileLock

from vehreid.errors import InputError
from vehreid.files import remove_partials
from vehreid.gallery.database import (
    DATABASE,
    DamagedError,
    UnusableError,
    connected,
    require,
    schema_of,
    version_of,
)
from vehreid.gallery.entries import Entry, Names
from vehreid.gallery.rewriting import BEYOND_REPAIR, rewrite, write_copy
from vehreid.gallery.tables import FLOAT, FORMAT_VERSION, Ids, Settings, Tables, Vectors

log = logging.getLogger(__name__)

T = TypeVar("T")

BLOCK_SIZE = 2**20  # vector elements read at once


def database_in(folder: Path) -> Path:
    if not (folder / DATABASE).is_file():
        raise InputError(f"{folder} is not a gallery. `vehreid index` makes one.")
    return folder / DATABASE


class GalleryStore:
    def __init__(self, folder: Path, new: Settings | None = None) -> None:
        """Open a gallery. Given `new`, make one if there is none, and refuse another model's."""
        self.folder = folder.absolute()
        if new:
            self._create(new)
        self._file = database_in(self.folder)
        self._read_only: UnusableError | None = None
        self.model = new.model if new else ""  # its digest
        self._upgrade()
        settings = self.settings()
        self.model, self.width = settings.model, settings.width

    def settings(self) -> Settings:
        return self.read(lambda tables: tables.settings)

    def change_settings(self, **changes: object) -> None:
        self._write(lambda tables: tables.change_settings(**changes))

    def count(self, after: int = 0) -> int:
        """How many images have ids beyond this one."""
        return self.read(lambda tables: tables.count(after))

    def images(self) -> list[Names]:
        return list(self.read(Tables.images).values())

    def by_path(self, paths: Collection[str]) -> dict[str, Entry]:
        images = self.read(lambda tables: tables.find(paths))
        return {entry.path: entry for names in images.values() for entry in names}

    def by_digest(self, digests: Collection[bytes]) -> dict[bytes, Names]:
        images = self.read(lambda tables: tables.find(digests))
        return {names[0].digest: names for names in images.values()}

    def add(self, entries: Sequence[Entry], vectors: Vectors) -> list[str]:
        """Returns the paths of those that were new, both in path and in contents."""
        if vectors.shape != (len(entries), self.width) or not np.isfinite(vectors).all():
            raise InputError(f"{self.folder} takes {self.width} finite numbers for each image.")
        return self._write(lambda tables: _add(tables, entries, vectors))

    def rename(self, entries: Sequence[Entry] = (), forgotten: Collection[str] = ()) -> int:
        """Give known contents these entries, and take the `forgotten` paths away.

        A path that now has other contents leaves its old image. An image that is left without a
        name is removed. Returns how many were.
        """
        if not entries and not forgotten:
            return 0
        return self._write(lambda tables: _rename(tables, entries, forgotten))

    def blocks(self, after: int = 0, size: int = BLOCK_SIZE) -> Iterator[tuple[Ids, Vectors]]:
        """The vectors with ids beyond this one, in order. Writers get a turn between blocks."""
        length = size // self.width + 1

        def next_block(tables: Tables) -> tuple[Ids, Vectors]:
            return tables.block(after, length)

        while len((block := self.read(next_block))[0]):
            yield block
            after = int(block[0][-1])

    def read(self, work: Callable[[Tables], T]) -> T:
        """Do this in one transaction. It is tried again if damage could be mended with no loss."""
        return self._mending(work, "BEGIN")

    @contextmanager
    def writing_files(self) -> Iterator[None]:
        """For the files beside the database: one writer at a time, who clears up after the dead."""
        with FileLock(self.folder / ".lock"):
            remove_partials(self.folder)
            yield

    def _write(self, work: Callable[[Tables], T]) -> T:
        if self._read_only:
            raise self._read_only
        # Deleted rows are wiped, so that a damaged pointer cannot bring one back.
        return self._mending(work, "PRAGMA secure_delete = ON", "BEGIN IMMEDIATE")

    def _mending(self, work: Callable[[Tables], T], *opening: str) -> T:
        try:
            return self._transaction(work, opening)
        except DamagedError as damage:
            try:
                rewrite(self._file)
            except UnusableError:
                raise damage from None
            log.warning("%s was damaged (%s), and has been rebuilt whole", self._file, damage.cause)
        return self._transaction(work, opening)

    def _transaction(self, work: Callable[[Tables], T], opening: Iterable[str]) -> T:
        with connected(self._file) as database:
            for statement in opening:
                database.execute(statement)
            if (version := version_of(database)) > FORMAT_VERSION:
                raise InputError(
                    f"{self.folder}: its format, {version}, needs a newer vehreid. "
                    "If none has written to it, it is damaged: run `vehreid repair`."
                )
            require(version == FORMAT_VERSION, f"there is no format {version}")
            tables = Tables(database)
            if self.model not in ("", own := tables.settings.model):
                raise InputError(
                    f"{self.folder} holds the vectors of another model ({own:.12}, not "
                    f"{self.model:.12}), and the two cannot be compared. Index into a new folder."
                )
            return work(tables)

    def _upgrade(self) -> None:
        with connected(self._file) as database:
            if version_of(database) != 1:
                return
        try:
            rewrite(self._file, only_version=1)
            log.info("%s has been upgraded to format %d", self.folder, FORMAT_VERSION)
        except UnusableError as error:
            log.info("%s. It has an old format, so a temporary copy is read.", error)
            self._scratch, self._read_only = TemporaryDirectory(), error
            write_copy(self._file, copy := Path(self._scratch.name, DATABASE))
            self._file = copy

    def _create(self, settings: Settings) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        names = [file.name for file in self.folder.glob("[!.]*")]
        if names and DATABASE not in names:
            raise InputError(f"{self.folder} holds other files. A gallery needs its own folder.")
        with connected(self.folder / DATABASE, "rwc") as database:
            if schema_of(database):
                return
            database.execute("BEGIN IMMEDIATE")
            if not schema_of(database):  # or a rival was quicker
                if any(self.folder.glob("model.*")):
                    raise DamagedError(self.folder, f"{DATABASE} has been emptied", BEYOND_REPAIR)
                Tables.create(database, settings.model_copy(update={"home": self.folder}))


def _add(tables: Tables, entries: Sequence[Entry], vectors: Vectors) -> list[str]:
    known = tables.find(key for entry in entries for key in (entry.path, entry.digest))
    taken = {key for names in known.values() for name in names for key in (name.path, name.digest)}
    added, settings = list[str](), tables.settings
    for entry, vector in zip(entries, vectors.astype(FLOAT, copy=False), strict=True):
        if entry.path not in taken and entry.digest not in taken:
            added.append(entry.path)
            taken |= {entry.path, entry.digest}
            tables.insert(settings.last_id + len(added), [entry], vector.tobytes())
    tables.change_settings(count=settings.count + len(added), last_id=settings.last_id + len(added))
    return added


def _rename(tables: Tables, entries: Sequence[Entry], forgotten: Collection[str]) -> int:
    given: dict[bytes, dict[str, Entry]] = {}
    for entry in entries:
        given.setdefault(entry.digest, {})[entry.path] = entry
    released = {*forgotten, *(entry.path for entry in entries)}
    removed = edits = 0
    for image, old in tables.find([*released, *given]).items():
        own = given.get(old[0].digest, {})
        kept = {name.path: name for name in old if name.path in own or name.path not in released}
        if (new := list((kept | own).values())) != old:
            tables.replace(image, old, new)
            removed, edits = removed + (not new), edits + 1
    settings = tables.settings
    if edits:
        tables.change_settings(count=settings.count - removed, edits=settings.edits + edits)
    return removed
