"""What a job left in its folder, and the way back from there to its test images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vehreid import job_files
from vehreid.components import Component
from vehreid.config import parse
from vehreid.data.datasets import open_dataset
from vehreid.data.digests import dataset_fingerprint
from vehreid.data.readers import DatasetConfig
from vehreid.data.records import Dataset
from vehreid.data.synthetic import SyntheticConfig
from vehreid.errors import InputError
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.inference.model import Trust
from vehreid.inference.restoring import untrusted_modules
from vehreid.report.history import Curves, read_history
from vehreid.report.saved_results import saved_results


@dataclass(frozen=True)
class FinishedJob:
    folder: Path
    config: dict[str, Any]
    metrics: dict[str, Any]
    history: dict[str, Curves]  # by stage
    evaluation: EvaluationConfig
    dataset: DatasetConfig
    test_fingerprint: str | None  # None if by_vehicle.json was left behind

    @classmethod
    def read(cls, folder: Path) -> Self:
        with saved_results(folder) as (config, metrics, by_vehicle):
            history = read_history(folder / job_files.HISTORY)
            return cls(
                folder.resolve(),
                config,
                metrics,
                {stage: history[stage] for stage in metrics["stages"]},
                parse(EvaluationConfig, config["evaluation"]),
                parse(DatasetConfig, config["dataset"]),
                None if by_vehicle is None else by_vehicle["test_set"],
            )

    @property
    def model_file(self) -> Path:
        return self.folder / job_files.MODEL

    def open_test_set(
        self, cache_dir: Path, root: Path | None = None, trust: Trust = ()
    ) -> Dataset:
        """The images that the job was scored on. `root` is where the dataset has moved to."""
        if self.dataset.reader:  # the folder may be a stranger's
            _require_trusted(self.dataset.reader, trust)
        rendering = parse(SyntheticConfig, self.config["synthetic"])
        try:
            protocol, ids = self.evaluation.protocol, self.metrics.get("training_ids", True)
            dataset = open_dataset(
                self._located(root), rendering, cache_dir, protocol, training_ids=ids
            )
            test_set = dataset.test_only()
            fingerprint = dataset_fingerprint(test_set, cache_dir)
        except InputError as error:
            advice = "\nIf it has moved, give its new place with --root." if not root else ""
            raise InputError(f"The dataset is gone or cannot be read. {error}{advice}") from None
        if self.test_fingerprint not in (None, fingerprint):
            raise InputError(
                "The dataset has changed since training: "
                "its test images or their labels are not those that were scored."
            )
        return test_set

    def _located(self, new_root: Path | None) -> DatasetConfig:
        new_root = new_root and new_root.absolute()
        root, labels = self.dataset.root, self.dataset.viewpoints
        if new_root and root and labels:  # labels that lay in the dataset's folder moved with it
            old, new = (root.parent, new_root.parent) if new_root.is_file() else (root, new_root)
            if labels.is_relative_to(old) and (new / labels.relative_to(old)).exists():
                labels = new / labels.relative_to(old)
        return self.dataset.model_copy(update={"root": new_root or root, "viewpoints": labels})


def _require_trusted(reader: Component, trust: Trust) -> None:
    if modules := untrusted_modules(set(reader.targets()), trust):
        options = " ".join(f"--trust {module}" for module in modules)
        raise InputError(
            f"The job's dataset reader is Python code. If you trust that code, give {options}."
        )
