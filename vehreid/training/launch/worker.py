"""One rank of a job. `launch` starts this module when a job needs processes of its own."""

import sys
from collections.abc import Callable
from pathlib import Path

import torch

from vehreid.console import show_notices
from vehreid.memory import keep_freed_memory, skip_collection_at_exit, skip_collection_of_imports
from vehreid.training.job import Job
from vehreid.training.launch.handover import Handover
from vehreid.training.launch.hardware import choose_hardware, count_gpus
from vehreid.training.launch.out_of_memory import is_out_of_memory, memory_advice
from vehreid.training.launch.outcome import Outcome
from vehreid.training.launch.peers import watching_peers
from vehreid.training.launch.ranks import Rank
from vehreid.training.launch.signals import (
    enforce_stops,
    exit_at_once_on_failure,
    exit_on_signals,
    exit_with_parent,
)
from vehreid.training.running.pipeline import run_job


def work(job: Job, rank: Rank, report: Callable[[str], None], own_process: bool) -> Outcome:
    """`report` is told of another rank's failure, just before this process exits."""
    on_gpus = count_gpus(job.trainer) > 0
    if own_process:
        enforce_stops()
        skip_collection_of_imports()
        if not on_gpus:
            keep_freed_memory()
    show_notices()
    rank.join_others(on_gpus)
    show_notices(rank.number == 0)
    with watching_peers(report):
        return _run_on_device(job, rank, own_process)


def _run_on_device(job: Job, rank: Rank, own_process: bool) -> Outcome:
    hardware = choose_hardware(job.trainer, rank.on_machine)
    try:
        with torch.cuda.device(hardware.device if hardware.device.type == "cuda" else -1):
            return run_job(job, hardware, own_process)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        advice = memory_advice(error, job, hardware.precision)
    raise advice  # out here, it does not hold on to the tensors that filled the GPU


def main(handover: Handover, parent: int, ranks: int, number: int) -> None:
    exit_with_parent(parent)
    exit_on_signals()
    skip_collection_at_exit()
    rank = Rank(number, ranks, number, handover.meeting_place)
    with exit_at_once_on_failure(handover.write_error):
        outcome = work(handover.read_job(), rank, handover.write_error, own_process=True)
    if number == 0:
        handover.write_outcome(outcome)


if __name__ == "__main__":
    main(Handover(Path(sys.argv[1])), *map(int, sys.argv[2:]))
