"""A process's place among the ranks of a job, and how it finds the others."""

import atexit
import logging
import os
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

from vehreid.errors import InputError

log = logging.getLogger(__name__)

# For training's own collectives. The long waits for rank 0 are in `vehreid.distributed`.
STEP_TIMEOUT = timedelta(minutes=20)
QUIET_SECONDS = 15  # of waiting for the other ranks to start
ARRIVAL_SECONDS = 300


@dataclass(frozen=True)
class Rank:
    number: int = 0
    of: int = 1
    on_machine: int = 0
    meeting_place: str = "env://"

    def join_others(self, on_gpus: bool) -> None:
        if self.of == 1 or dist.is_initialized():  # a sweep under torchrun joins once
            return
        joined: Future[None] = Future()

        def join() -> None:
            backend = "cpu:gloo,cuda:nccl" if on_gpus else "gloo"
            try:
                dist.init_process_group(
                    backend, self.meeting_place, STEP_TIMEOUT, self.of, self.number
                )
                joined.set_result(None)
            except Exception as error:
                joined.set_exception(error)

        threading.Thread(target=join, daemon=True).start()  # this thread has to hear Ctrl-C
        if not wait([joined], QUIET_SECONDS).done:
            log.warning("Waiting for all %d ranks to start. Ctrl-C stops.", self.of)
        if not wait([joined], ARRIVAL_SECONDS - QUIET_SECONDS).done:
            raise self._not_met(f"not all came within {ARRIVAL_SECONDS} seconds")
        if error := joined.exception():
            raise self._not_met(str(error).partition("\n")[0])
        atexit.register(dist.destroy_process_group)

    def _not_met(self, cause: str) -> InputError:
        return InputError(
            f"The {self.of} ranks could not meet at {self.meeting_place}: {cause}\n"
            "Every task must run this command. On several machines, set GLOO_SOCKET_IFNAME and "
            "NCCL_SOCKET_IFNAME to the network interface that connects them, such as eth0."
        )


def external_rank(devices: int | None) -> Rank | None:
    """This process's rank if torchrun or srun has started several. One task starts its own."""
    env = os.environ
    if "LOCAL_RANK" in env and int(env.get("WORLD_SIZE", 1)) > 1:
        rank = Rank(int(env["RANK"]), int(env["WORLD_SIZE"]), int(env["LOCAL_RANK"]))
        on_machine = int(env.get("LOCAL_WORLD_SIZE", devices or 1))
    elif (tasks := int(env.get("SLURM_STEP_NUM_TASKS", 1))) > 1 and not _in_interactive_task():
        rank = Rank(int(env["SLURM_PROCID"]), tasks, int(env["SLURM_LOCALID"]), _slurm_address())
        on_machine = tasks // int(env["SLURM_STEP_NUM_NODES"])
    else:
        return None
    if devices not in (None, on_machine):
        raise InputError(
            f"trainer.devices asks for {devices}, but the launcher started {on_machine} "
            "process(es) on each machine. Start one for each device, and leave trainer.devices out."
        )
    return rank


def _in_interactive_task() -> bool:
    """After `srun -n 2 --pty bash`, only the task that has the terminal runs what is typed.

    An srun typed there inherits the terminal's variable, but its tasks have something to run.
    """
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    try:
        task = os.environ.get("SLURM_TASK_PID")
        command = Path("/proc", task, "cmdline").read_bytes() if task else b""
    except OSError:  # in a container
        return False
    return all(word.startswith(b"-") for word in command.split(b"\0")[1:-1])


def _slurm_address() -> str:
    """The step's first machine, at a port that other jobs on it are unlikely to pick."""
    from pytorch_lightning.plugins.environments import SLURMEnvironment

    env = os.environ
    host = SLURMEnvironment.resolve_root_node_address(env["SLURM_STEP_NODELIST"])
    port = 15_000 + (37 * int(env["SLURM_JOB_ID"]) + int(env["SLURM_STEP_ID"])) % 15_000
    return f"tcp://{env.get('MASTER_ADDR', host)}:{env.get('MASTER_PORT', port)}"
