"""Getting back to the data of a finished job."""

from pathlib import Path

from vehreid.data.datasets import open_dataset
from vehreid.data.records import Dataset
from vehreid.data.synthetic import SyntheticConfig
from vehreid.report.finished_job import FinishedJob


def dataset_of(folder: Path) -> Dataset:
    job = FinishedJob.read(folder)
    rendering = SyntheticConfig(**job.config["synthetic"])
    return open_dataset(job.dataset, rendering, Path(job.config["cache_dir"]))
