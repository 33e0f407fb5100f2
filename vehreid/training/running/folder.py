"""The folder that a job leaves its results in."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from vehreid import files
from vehreid.distributed import from_first, rank
from vehreid.errors import InputError
from vehreid.job_files import BY_VEHICLE, CONFIG, HISTORY, METRICS, MODEL, VIEWPOINTS
from vehreid.leases import is_locked
from vehreid.training.job import Job
from vehreid.training.locks import job_lock
from vehreid.training.running.writes import JobWrites, paths_in

DEBUG = "debug-"  # begins the key of a debug run, whose results any job may replace
_OWNER = ".job-key"


@dataclass(frozen=True)
class JobFolder:
    path: Path
    key: str

    @classmethod
    def of(cls, job: Job, key: str) -> "JobFolder":
        if job.output_dir and not job.sweep:
            return cls(job.output_dir, key)
        swept = job.sweep.swept.items() if job.sweep else ()
        # Without "=" and ",", the path can be given to Hydra as it is.
        label = "".join(f"{name}_{value}-" for name, value in swept if name != "stage")
        name = f"{job.stage}-{re.sub(r'[^A-Za-z0-9_.-]+', '_', label)[:150]}{key}"
        return cls((job.output_dir or Path("outputs").absolute()) / name, key)

    @contextmanager
    def claimed(self, job: Job) -> Iterator[None]:
        """Hold the folder for this job. All ranks enter."""
        lock = self.path / ".lock"
        self._refuse(from_first(rank() == 0 and self._is_in_use(lock) and not self._is_ours()))
        with job_lock(lock, f"in {self.path}"):
            self._refuse(from_first(rank() == 0 and self._holds_other_results()))
            writes = JobWrites(self.path, paths_in(job.model_dump()))
            self._require_inputs_safe(writes)
            with files.placing(self.path, writes.place):
                if rank() == 0:
                    self._begin(job, writes)
                yield

    def require_free(self) -> None:
        """Refuse as `claimed` would, but change nothing."""
        self._refuse(from_first(rank() == 0 and self._holds_other_results()))

    def write_json(self, name: str, values: Mapping[str, Any]) -> None:
        files.write(self.path / name, json.dumps(values, indent=2, allow_nan=False) + "\n")

    def _begin(self, job: Job, writes: JobWrites) -> None:
        files.remove_partials(self.path)
        if not self._is_ours():
            for name in (HISTORY, VIEWPOINTS):  # of a job that never finished
                writes.discard(name)
            files.write(self.path / _OWNER, self.key)
        files.write(self.path / CONFIG, yaml.safe_dump(job.resolved(), sort_keys=False))
        link = job.sweep.folder / self.path.name if job.sweep else None
        if link and not link.exists():  # so that one sweep's jobs can be told from older ones
            link.unlink(missing_ok=True)
            link.symlink_to(self.path, target_is_directory=True)

    def _require_inputs_safe(self, writes: JobWrites) -> None:
        for name in (MODEL, METRICS, BY_VEHICLE, HISTORY):
            if writes.is_input(self.path / name):
                raise InputError(
                    f"The job reads {self.path / name}, and would write its own {name} there. "
                    "Choose another output_dir."
                )

    def _owner(self) -> str | None:
        file = self.path / _OWNER
        return file.read_text(encoding="ascii", errors="replace") if file.exists() else None

    def _is_ours(self) -> bool:
        return self._owner() == self.key

    def _holds_other_results(self) -> bool:
        # An unfinished job's work is safe in the store. Files that no job wrote are the user's.
        precious = (
            (MODEL, METRICS) if self._owner() else (MODEL, METRICS, CONFIG, HISTORY, VIEWPOINTS)
        )
        is_free = self._is_ours() or (self._owner() or "").startswith(DEBUG)
        return not is_free and any((self.path / name).exists() for name in precious)

    def _is_in_use(self, lock: Path) -> bool:
        return is_locked(lock) and bool(self._owner())

    def _refuse(self, taken: bool) -> None:
        if taken:
            raise InputError(
                f"{self.path} holds the results of a different job: other settings, data or code. "
                "Choose another output_dir."
            )
