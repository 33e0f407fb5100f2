"""Running a job in new processes, one for each device."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import torch

from vehreid.errors import InputError
from vehreid.training.job import Job
from vehreid.training.launch.handover import Handover
from vehreid.training.launch.outcome import Outcome
from vehreid.training.launch.signals import STOP_SECONDS, left_to_submitit, stopping_signals

# Unlike multiprocessing's children, these never run the caller's script again.
WORKER = (sys.executable, "-P", "-m", "vehreid.training.launch.worker")

Process = subprocess.Popen[bytes]


def run_in_children(job: Job, count: int, variables: dict[str, str]) -> Outcome:
    threads = str(max(1, torch.get_num_threads() // count))
    imports = os.pathsep.join(str(Path(entry).absolute()) for entry in [*sys.path, "."])
    environment = {"OMP_NUM_THREADS": threads, **os.environ, "PYTHONPATH": imports, **variables}
    with tempfile.TemporaryDirectory(prefix="vehreid-") as scratch:
        handover = Handover(Path(scratch))
        handover.write_job(job)
        command = [*WORKER, scratch, str(os.getpid()), str(count)]
        ranks: list[Process] = []
        try:
            for number in range(count):
                ranks.append(_start([*command, str(number)], environment))
            while not any(codes := [rank.poll() for rank in ranks]) and None in codes:
                time.sleep(0.1)
        finally:
            _stop(ranks)
        if any(codes):
            raise _failure(codes, handover.read_error())
        return handover.read_outcome()


def _start(command: list[str], environment: dict[str, str]) -> Process:
    # SLURM signals every process of a job. A rank must outlive those that submitit acts on, from
    # its first instruction, and a blocked signal stays blocked in a child.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, left_to_submitit())
    try:
        # Detached from the terminal, a rank hears of Ctrl-C once, from this process.
        return subprocess.Popen(command, env=environment, start_new_session=True)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _stop(ranks: list[Process]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    try:
        for rank in ranks:
            rank.send_signal(stopping_signals()[0])
        for rank in ranks:
            with suppress(subprocess.TimeoutExpired):
                rank.wait(deadline - time.monotonic())
    finally:  # at once, on a second Ctrl-C
        for rank in ranks:
            rank.kill()
            rank.wait()


def _failure(codes: list[int | None], cause: str | None) -> Exception:
    code, number = min((code, number) for number, code in enumerate(codes) if code)
    if code < 0:  # then the others can only tell of losing this one
        hint = " Linux does that when memory runs out." if code == -signal.SIGKILL else ""
        name = signal.strsignal(-code)
        return ChildProcessError(f"Rank {number} was ended by signal {-code} ({name}).{hint}")
    if cause:
        return InputError(cause)
    return ChildProcessError(f"Rank {number} ended with exit code {code}.")
