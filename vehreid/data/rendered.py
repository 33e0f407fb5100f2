"""A built-in dataset's place in the store. It is rendered on first use, and again if damaged."""

import json
import logging
import shutil
from pathlib import Path

from filelock import FileLock

from vehreid import files
from vehreid.data import synthetic
from vehreid.data.digests import file_digests, forget
from vehreid.errors import InputError
from vehreid.fingerprint import code_digests, digest
from vehreid.leases import lease

log = logging.getLogger(__name__)

_DIGESTS = "digests.json"  # of each file that a job reads; written last


def rendered(name: str, config: synthetic.SyntheticConfig, seed: int, cache_dir: Path) -> Path:
    key = digest(name, config.model_dump(), seed, code_digests(synthetic.render_dataset, config))
    folder = cache_dir / "synthetic" / key
    lease(folder)
    with FileLock(folder.with_suffix(".lock")):
        if not _is_intact(folder, cache_dir):
            if folder.exists():
                log.warning("%s is damaged or incomplete.", folder)
            log.info("Rendering the built-in dataset into %s", folder)
            with files.naming(folder):
                _render(name, config, seed, folder, cache_dir)
        folder.touch()  # for pruning by last use
    return folder


def _is_intact(folder: Path, cache_dir: Path) -> bool:
    try:
        expected = json.loads((folder / _DIGESTS).read_bytes())
        return _digests(folder, list(expected), cache_dir) == expected
    except (OSError, InputError, ValueError, TypeError):
        return False


def _render(
    dataset: str, config: synthetic.SyntheticConfig, seed: int, folder: Path, cache_dir: Path
) -> None:
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    synthetic.render_dataset(config, seed, partial, dataset)
    names = [path.relative_to(partial).as_posix() for path in sorted(partial.rglob("*.*"))]
    if folder.exists():  # file by file, for another job may be reading it
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (partial / name).replace(folder / name)
        shutil.rmtree(partial)
    else:
        partial.rename(folder)
    read = [name for name in names if not name.startswith("masks/")]
    forget(_paths(folder, read))
    files.write(folder / _DIGESTS, json.dumps(_digests(folder, read, cache_dir)))


def _digests(folder: Path, names: list[str], cache_dir: Path) -> dict[str, str]:
    # A job needs the images' digests anyway, and works each out only once.
    found = file_digests(_paths(folder, names), cache_dir)
    return dict(zip(names, found.astype(str).tolist(), strict=True))


def _paths(folder: Path, names: list[str]) -> list[str]:
    root = str(folder.resolve())
    return [f"{root}/{name}" for name in names]
