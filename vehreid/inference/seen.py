"""Noticing that images meant to be unseen are ones that the model was trained on."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vehreid.data.digests import file_digests, read_digests
from vehreid.data.records import Records
from vehreid.errors import InputError
from vehreid.inference.trained_on import TrainedOn

SAMPLE, DIGITS = 256, 12
TOLERATED = 0.01  # of the sample: a benchmark may have a few files on both sides of its split


def record_of(
    training_set: Records, cache_dir: Path, ancestors: Iterable[TrainedOn] = ()
) -> TrainedOn:
    """Short digests of some of the images, for a model's header."""
    rows = np.unique(np.linspace(0, len(training_set) - 1, SAMPLE, dtype=int))
    return tuple(sorted(set(_short_digests(training_set[rows], cache_dir)).union(*ancestors)))


def require_unseen(trained_on: TrainedOn, *splits: Records, cache_dir: Path | None = None) -> None:
    """With a `cache_dir`, the files whose digests it holds are not read."""
    records = Records.join(splits)
    paths = dict(zip(_short_digests(records, cache_dir), records.path.tolist(), strict=True))
    seen = [paths[digest] for digest in trained_on if digest in paths]
    if len(seen) > TOLERATED * len(trained_on):
        raise InputError(
            f"The model was trained on images that are held out here, such as {seen[0]}, so the "
            "result would flatter it. If the split was drawn, give the seed and the fractions "
            "that training had."
        )


def _short_digests(records: Records, cache_dir: Path | None = None) -> list[str]:
    paths = records.path.tolist()
    digests = file_digests(paths, cache_dir) if cache_dir else read_digests(paths)
    return [digest[:DIGITS].decode() for digest in digests.tolist()]
