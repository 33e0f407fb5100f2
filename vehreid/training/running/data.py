"""A job's datasets: joined for training, and kept apart for scoring."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from vehreid.checks import require_sound
from vehreid.data.datasets import open_dataset
from vehreid.data.digests import dataset_fingerprint
from vehreid.data.readers import DatasetConfig
from vehreid.data.records import Dataset, Records
from vehreid.distributed import rank
from vehreid.errors import InputError
from vehreid.inference.model_file import read_model_header
from vehreid.inference.seen import record_of, require_unseen
from vehreid.inference.trained_on import NOTHING, TrainedOn
from vehreid.training.chain.plan import reads_identities
from vehreid.training.job import Job

_MAIN = "dataset"
_LOCAL_LABELS = "vehicle", "camera", "track", "color", "type", "model"  # a "1" is not another's "1"


@dataclass(frozen=True)
class JobData:
    joined: Dataset  # all training and validation images, and the main dataset's test images
    further: dict[str, Dataset]  # the other test sets, by name
    fingerprint: str  # of `joined`
    trained_on: TrainedOn  # for the model file; on the first rank
    seconds_opening: float  # most of which only the first job on these images spends

    @classmethod
    def of(cls, job: Job) -> Self:
        started = time.thread_time()
        main = _opened(job, job.dataset, training=True)
        others = {}
        for name, config in job.datasets.items():
            try:
                dataset = _opened(job, config, config.train)
            except InputError as error:
                raise InputError(f"datasets.{name}: {error}") from None
            others[name] = dataset if config.train else dataset.test_only()
        named = {_MAIN: main} | {f"datasets.{name}": each for name, each in others.items()}
        files = {settings.start_from for settings in job.stages.values() if settings.start_from}
        parents = {file: read_model_header(file).trained_on for file in sorted(files)}
        _require_no_leaks(named, parents, job.cache_dir)

        joined = _joined(main, others)
        # Now, so that an image deleted during training cannot fail the job at its end.
        record = NOTHING if rank() else record_of(joined.train, job.cache_dir, parents.values())
        test_sets = {
            name: dataset.test_only()
            for name, dataset in others.items()
            if not dataset.lacks_test_set
        }
        fingerprint = dataset_fingerprint(joined, job.cache_dir)
        return cls(joined, test_sets, fingerprint, record, time.thread_time() - started)


def _opened(job: Job, config: DatasetConfig, training: bool) -> Dataset:
    ids = not training or reads_identities(job)
    protocol = job.evaluation.protocol
    dataset = open_dataset(config, job.synthetic, job.cache_dir, protocol, training_ids=ids)
    if training and ids and dataset.is_unlabelled:
        raise InputError(
            f"stage={job.stage} learns from the column vehicle_id, which is empty or absent for "
            "every training image. To learn without labels, see docs/unlabelled.md."
        )
    require_sound(dataset, job.evaluation, job.cache_dir, training=training)
    return dataset


def _require_no_leaks(
    datasets: Mapping[str, Dataset], parents: Mapping[Path, TrainedOn], cache_dir: Path
) -> None:
    """Each dataset's own splits have been checked already."""
    trained = {f"start_from={file}": record for file, record in parents.items()}
    if len(datasets) > 1:
        trained |= {
            name: record_of(d.train, cache_dir) for name, d in datasets.items() if len(d.train)
        }
    for source, record in trained.items():
        for name, dataset in datasets.items():
            try:
                if name != source:
                    require_unseen(record, dataset.query, dataset.gallery, cache_dir=cache_dir)
                    require_unseen(record, dataset.val, cache_dir=cache_dir)
            except InputError as error:
                raise InputError(f"{source} and the held-out images of {name}: {error}") from None


def _joined(main: Dataset, others: Mapping[str, Dataset]) -> Dataset:
    def join(split: str) -> Records:
        parts = [_set_apart(getattr(dataset, split), name) for name, dataset in others.items()]
        return Records.join([getattr(main, split), *parts])

    return replace(main, train=join("train"), val=join("val"))


def _set_apart(records: Records, name: str) -> Records:
    columns = {label: getattr(records, label) for label in _LOCAL_LABELS}
    return replace(
        records,
        **{k: np.where(v == "", v, np.strings.add(f"{name}/", v)) for k, v in columns.items()},
    )
