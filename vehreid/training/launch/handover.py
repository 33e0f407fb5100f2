"""The folder in which a job goes out to its ranks, and its outcome or its error comes back."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from vehreid import files
from vehreid.components import targets_in
from vehreid.errors import InputError
from vehreid.training.job import Job
from vehreid.training.launch.outcome import Outcome

_PAIRS = "_pairs_"  # JSON would turn a numeric key, as in {5: 0.1}, into text


@dataclass(frozen=True)
class Handover:
    folder: Path

    @property
    def meeting_place(self) -> str:
        return f"file://{self.folder}/rendezvous"

    def write_job(self, job: Job) -> None:
        settings = job.model_dump(exclude_unset=True, by_alias=True)
        for target in targets_in(settings):
            if target.startswith("__main__."):
                raise InputError(
                    f"{target} exists only in this script or notebook, and the job runs in other "
                    "processes. Move it into a module, or use trainer.devices=1."
                )
        # Pydantic's own JSON would turn an infinite argument into null.
        text = json.dumps(_with_pairs(settings), default=to_jsonable_python)
        files.write(self.folder / "job.json", text)

    def read_job(self) -> Job:
        text = (self.folder / "job.json").read_bytes()
        return Job.model_validate(json.loads(text, object_hook=lambda d: dict(d.get(_PAIRS, d))))

    def write_outcome(self, outcome: Outcome) -> None:
        files.write(self.folder / "outcome.json", TypeAdapter(Outcome).dump_json(outcome).decode())

    def read_outcome(self) -> Outcome:
        return TypeAdapter(Outcome).validate_json((self.folder / "outcome.json").read_bytes())

    def write_error(self, cause: str) -> None:
        """Only the first is kept: the other ranks fail next, for losing that one."""
        with suppress(FileExistsError), (self.folder / "error.json").open("x") as file:
            json.dump(cause, file)

    def read_error(self) -> str | None:
        with suppress(FileNotFoundError, json.JSONDecodeError):
            return json.loads((self.folder / "error.json").read_bytes())
        return None


def _with_pairs(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_with_pairs(item) for item in value]
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) for key in value):
        return {key: _with_pairs(item) for key, item in value.items()}
    return {_PAIRS: _with_pairs(list(value.items()))}
