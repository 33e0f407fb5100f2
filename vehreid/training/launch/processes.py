"""Getting a job onto its processes: this one, those of torchrun or srun, or new ones."""

import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from vehreid.console import show_error
from vehreid.errors import InputError
from vehreid.training.job import Job
from vehreid.training.launch.hardware import count_gpus
from vehreid.training.launch.outcome import Outcome
from vehreid.training.launch.ranks import Rank, external_rank
from vehreid.training.launch.signals import exit_at_once_on_failure, exit_with_parent

WORKER = (sys.executable, "-m", "vehreid.training.launch.worker")
GRACE_SECONDS = 10  # for a rank to close its W&B run before it is killed


def launch(job: Job) -> Outcome:
    """Run a job to its end."""
    if parent := multiprocessing.parent_process():  # a launcher plugin's worker
        exit_with_parent(parent.pid or 0)
    if rank := external_rank(job.trainer.devices):
        with exit_at_once_on_failure(show_error):
            return _run_here(job, rank)

    gpus = count_gpus(job.trainer)
    shares_gpus = bool(gpus and job.sweep and job.sweep.shares_gpus)
    devices = job.trainer.devices or (1 if shares_gpus else max(gpus, 1))
    if gpus and devices > gpus:
        raise InputError(f"trainer.devices={devices}, but this machine has {gpus} GPU(s).")
    if shares_gpus:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus))))
        with claim_gpus(visible.split(",")[:gpus], devices, job.cache_dir) as claimed:
            return _run_in_children(job, devices, {"CUDA_VISIBLE_DEVICES": ",".join(claimed)})
    return _run_here(job, Rank()) if devices == 1 else _run_in_children(job, devices, {})


@contextmanager
def claim_gpus(gpus: list[str], count: int, cache_dir: Path) -> Iterator[list[str]]:
    """Wait until `count` of `gpus` are free of other jobs, and hold them."""
    folder = cache_dir / "gpus" / socket.gethostname()
    claimed: list[str] = []
    with ExitStack() as held:
        with FileLock(folder / "queue.lock"):  # one at a time, or two could each hold half
            while True:
                for gpu in gpus:
                    if len(claimed) < count and gpu not in claimed:
                        with suppress(Timeout):
                            held.enter_context(FileLock(folder / f"{gpu}.lock", timeout=0))
                            claimed.append(gpu)
                if len(claimed) == count:
                    break
                time.sleep(0.5)
        yield claimed


def _run_here(job: Job, rank: Rank) -> Outcome:
    from vehreid.training.launch.worker import (
        work,  # a process that only starts others needs none of it
    )

    return work(job, rank)


def _run_in_children(job: Job, count: int, environment: dict[str, str]) -> Outcome:
    threads = str(max(1, torch.get_num_threads() // count))
    environment = {"OMP_NUM_THREADS": threads, **os.environ, **environment}
    with tempfile.TemporaryDirectory(prefix="vehreid-") as scratch:
        folder = Path(scratch)
        (folder / "job.json").write_text(
            job.model_dump_json(exclude_unset=True, by_alias=True), encoding="utf-8"
        )
        command = [*WORKER, scratch, str(os.getpid()), str(count)]
        ranks: list[subprocess.Popen[bytes]] = []
        try:
            for rank in range(count):
                # Detached from the terminal, a rank hears of Ctrl-C once, from this process.
                ranks.append(
                    subprocess.Popen([*command, str(rank)], env=environment, start_new_session=True)
                )
            while not any(codes := [rank.poll() for rank in ranks]) and None in codes:
                time.sleep(0.1)
        finally:
            _stop(ranks)
        if not any(codes):
            return TypeAdapter(Outcome).validate_json((folder / "result.json").read_bytes())
        if (folder / "error.txt").exists():
            raise InputError((folder / "error.txt").read_text(encoding="utf-8"))
        failed, code = next((rank, code) for rank, code in enumerate(codes) if code)
        raise ChildProcessError(f"Rank {failed} ended with exit code {code}.")


def _stop(ranks: list[subprocess.Popen[bytes]]) -> None:
    for rank in ranks:
        rank.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for rank in ranks:
        with suppress(subprocess.TimeoutExpired):
            rank.wait(deadline - time.monotonic())
        rank.kill()
        rank.wait()
