"""Handing stages to a colleague, in a zip file. It holds weights and JSON, and so runs no code."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from vehreid import files
from vehreid.errors import InputError
from vehreid.training.chain import layout
from vehreid.training.chain.link import NEED
from vehreid.training.chain.result_file import DamagedError
from vehreid.training.chain.store import Entry, Store
from vehreid.training.locks import job_lock

_FILES = (layout.RECIPE, layout.RESULT)  # no checkpoints, which are pickles
_MEMBER = re.compile(rf"stages/{layout.STAGE_FOLDER}/({'|'.join(map(re.escape, _FILES))})")


def export_stages(store: Store, chosen: Iterable[Entry], output: Path) -> list[Entry]:
    """Write these stages, and those that they were built on. Returns them all."""
    if output.exists():
        raise InputError(f"{output} exists already. Remove it, or choose another name.")
    files.require_writable(output)
    entries = _verified(store, chosen)
    with files.replacing(output) as partial, zipfile.ZipFile(partial, "w") as archive:
        for entry, name in product(entries, _FILES):
            archive.write(entry.folder / name, f"stages/{entry.folder.name}/{name}")
    return entries


def import_stages(store: Store, file: Path) -> dict[Entry, str]:
    """Add a file's stages, if all are sound. Returns what became of each. Stored ones stay."""
    store.cache_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".import-", dir=store.cache_dir) as scratch:
        try:
            for name, content in _members(file):
                files.write(Path(scratch, name), content)
            folders = sorted(Path(scratch).glob("stages/*"))
            arrivals = _verified(Store(Path(scratch)), map(Entry, folders))
        except InputError as error:
            cause = str(error).replace(f"{scratch}/", "")
            raise InputError(f"Nothing was imported from {file}: {cause}") from None
        places = [Entry(store.cache_dir / "stages" / entry.folder.name) for entry in arrivals]
        return {place: _add(entry, place) for entry, place in zip(arrivals, places, strict=True)}


def _members(file: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if not members or not all(_MEMBER.fullmatch(member.filename) for member in members):
                raise ValueError("it holds other files")
            # An export is not compressed, so it cannot unpack into more than its own size.
            packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
            if packed or sum(member.file_size for member in members) > file.stat().st_size:
                raise ValueError("it is compressed")
            for member in members:
                yield member.filename, archive.read(member)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{error.strerror}.") from None
    except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"it is not as `vehreid store export` wrote it ({error}).") from None


def _verified(store: Store, chosen: Iterable[Entry]) -> list[Entry]:
    """These stages after those that they were built on, each checked in full."""
    found: dict[Entry, None] = {}

    def add(entry: Entry) -> None:
        if entry not in found:
            entry.read()
            for earlier in _built_on(store, entry):
                add(earlier)
            found[entry] = None

    for entry in chosen:
        add(entry)
    return list(found)


def _built_on(store: Store, entry: Entry) -> list[Entry]:
    """A folder's name is a digest of its recipe and of their weights, so this checks both."""
    if link := entry.link():
        options = [
            [
                (earlier, result.weights)
                for earlier, stored in store.finished(need)
                if stored.key == link.recipe[f"{NEED}{need}"] and (result := earlier.summary())
            ]
            for need in link.needs
        ]
        for choice in product(*options):
            if store.entry(link.name, link.key, [weights for _, weights in choice]) == entry:
                return [earlier for earlier, _ in choice]
    raise DamagedError(
        f"{entry.folder} has a damaged recipe, or a stage that it was built on is missing or has "
        "been trained again."
    )


def _add(arrival: Entry, place: Entry) -> str:
    with job_lock(place.lock, place.name):
        try:
            ours, _ = place.read()
        except DamagedError:
            place.folder.mkdir(exist_ok=True)
            for name in _FILES:
                (arrival.folder / name).replace(place.folder / name)
            for stale in (place.checkpoint, place.final_checkpoint):  # of another run
                stale.unlink(missing_ok=True)
            return "imported"
    theirs = arrival.summary()
    same = theirs and theirs.weights == ours.weights
    return "already stored" if same else "skipped: yours has other weights; prune it first"
