"""One rank of a job. `launch` starts this module when a job needs processes of its own."""

import sys
from pathlib import Path

import torch
from pydantic import TypeAdapter

from vehreid import files
from vehreid.console import show_notices
from vehreid.errors import InputError
from vehreid.memory import skip_collection_at_exit
from vehreid.training.job import Job
from vehreid.training.launch.hardware import choose_hardware
from vehreid.training.launch.outcome import Outcome
from vehreid.training.launch.ranks import Rank
from vehreid.training.launch.signals import (
    enforce_stops,
    exit_at_once_on_failure,
    exit_on_signals,
    exit_with_parent,
)
from vehreid.training.pipeline import run_job


def work(job: Job, rank: Rank) -> Outcome:
    show_notices(rank.number == 0)
    hardware = choose_hardware(job.trainer, rank.on_machine)
    rank.join_others(on_gpus=hardware.device.type == "cuda")
    try:
        return run_job(job, hardware)
    except torch.OutOfMemoryError as error:
        raise InputError(f"Lower the stage's batch_size, or use more GPUs: {error}") from error


def main(folder: Path, parent: int, ranks: int, number: int) -> None:
    """`folder` holds the job, and takes back its result or its error."""
    exit_with_parent(parent)
    exit_on_signals()
    enforce_stops()
    skip_collection_at_exit()
    job = Job.model_validate_json((folder / "job.json").read_bytes())

    def report(cause: str) -> None:
        # Only the first: the other ranks fail next, for losing this one.
        with (folder / "error.txt").open("x", encoding="utf-8") as file:
            file.write(cause)

    with exit_at_once_on_failure(report):
        result = work(job, Rank(number, ranks, number, (folder / "rendezvous").as_uri()))
    if number == 0:
        files.write(folder / "result.json", TypeAdapter(Outcome).dump_json(result).decode())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
