"""Opening any dataset by its settings. The built-in one is rendered on first use."""

import logging
import shutil
from pathlib import Path

from filelock import FileLock

from vehreid.data import synthetic
from vehreid.data.readers import DatasetConfig, hold_out, read_dataset, with_viewpoints
from vehreid.data.records import Dataset
from vehreid.errors import InputError
from vehreid.fingerprint import code_digests, digest

log = logging.getLogger(__name__)


def open_dataset(
    config: DatasetConfig, rendering: synthetic.SyntheticConfig, cache_dir: Path
) -> Dataset:
    if config.name != "synthetic":
        return read_dataset(config)
    if config.root:
        raise InputError(
            f"A root ({config.root}) was given for the built-in dataset, which has none. "
            "Say which dataset lies there, such as dataset=custom or dataset=veri."
        )
    dataset = synthetic.read_rendered(_rendered(rendering, config.seed, cache_dir))
    if config.viewpoints:
        dataset = with_viewpoints(dataset, config.viewpoints)
    return hold_out(dataset, config.val_fraction, config.seed)


def _rendered(config: synthetic.SyntheticConfig, seed: int, cache_dir: Path) -> Path:
    key = digest(config.model_dump(), seed, code_digests(synthetic.__name__))
    folder = cache_dir / "synthetic" / key
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            log.info("Rendering the built-in dataset into %s", folder)
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            synthetic.render_dataset(config, seed, partial)
            partial.rename(folder)
        folder.touch()  # for pruning by last use
    return folder
