"""Getting a job onto its processes: this one, those of torchrun or srun, or new ones."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from vehreid.console import show_error
from vehreid.errors import InputError
from vehreid.platforms import check_platform
from vehreid.training.job import Job
from vehreid.training.launch.children import run_in_children
from vehreid.training.launch.claims import claim_gpus
from vehreid.training.launch.hardware import count_gpus
from vehreid.training.launch.outcome import Outcome
from vehreid.training.launch.ranks import Rank, external_rank
from vehreid.training.launch.signals import (
    exit_at_once_on_failure,
    exit_with_parent,
    exiting_on_signals,
)


def launch(job: Job, own_process: bool = False) -> Outcome:
    """Run a job to its end, from any thread, and leave this process as it was.

    A process of our own is instead tuned for training, and exits when it is told to stop.
    """
    check_platform()
    if own_process and (parent := multiprocessing.parent_process()):  # a launcher plugin's worker
        exit_with_parent(parent.pid or 0)
    with exiting_on_signals(), _restoring_process_settings():
        if rank := external_rank(job.trainer.device_count):
            with exit_at_once_on_failure(show_error):
                return _run_here(job, rank, own_process)
        gpus = count_gpus(job.trainer)
        if gpus and (job.trainer.device_count or 0) > gpus:
            raise InputError(
                f"trainer.devices={job.trainer.devices}, but this machine has {gpus} GPU(s)."
            )
        if gpus and job.sweep and job.sweep.shares_gpus:
            return _run_on_free_gpus(job, gpus)
        count = job.trainer.device_count or max(gpus, 1)
        return (
            _run_here(job, Rank(), own_process) if count == 1 else run_in_children(job, count, {})
        )


def _run_here(job: Job, rank: Rank, own_process: bool) -> Outcome:
    # A process that only starts others needs none of what this imports.
    from vehreid.training.launch.worker import work

    return work(job, rank, show_error, own_process)


def _run_on_free_gpus(job: Job, gpus: int) -> Outcome:
    """In children even for one GPU, because a process can never let go of one that it has used."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")
    named, count = job.trainer.named_gpus, job.trainer.device_count or 1
    wanted = [visible[index].strip() for index in named or range(gpus)]
    with claim_gpus(wanted, count, job.cache_dir) as claimed:
        only_claimed = {} if named else {"CUDA_VISIBLE_DEVICES": ",".join(claimed)}
        return run_in_children(job, count, only_claimed)


@contextmanager
def _restoring_process_settings() -> Iterator[None]:
    """Those that Lightning and W&B change."""
    environment, benchmark = dict(os.environ), torch.backends.cudnn.benchmark
    deterministic = torch.get_deterministic_debug_mode()
    try:
        yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment.items() - os.environ.items())
        torch.backends.cudnn.benchmark = benchmark
        torch.set_deterministic_debug_mode(deterministic)
