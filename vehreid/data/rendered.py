"""The built-in dataset's place in the store. It is rendered on first use."""

import logging
import shutil
from pathlib import Path

from filelock import FileLock

from vehreid.data import synthetic
from vehreid.fingerprint import code_digests, digest

log = logging.getLogger(__name__)


def rendered(config: synthetic.SyntheticConfig, seed: int, cache_dir: Path) -> Path:
    key = digest(config.model_dump(), seed, code_digests(synthetic.render_dataset, config))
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
