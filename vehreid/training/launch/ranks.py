"""A process's place among the ranks of a job, and how it finds the others."""

import atexit
import os
from dataclasses import dataclass
from datetime import timedelta

import torch.distributed as dist

from vehreid.errors import InputError

# Rank 0 works alone while it renders, hashes or scores, and the others wait in a collective.
PATIENCE = timedelta(hours=3)


@dataclass(frozen=True)
class Rank:
    number: int = 0
    of: int = 1
    on_machine: int = 0
    meeting_place: str = "env://"

    def join_others(self, on_gpus: bool) -> None:
        if self.of > 1 and not dist.is_initialized():  # a sweep under torchrun joins once
            backend = "cpu:gloo,cuda:nccl" if on_gpus else "gloo"
            dist.init_process_group(backend, self.meeting_place, PATIENCE, self.of, self.number)
            atexit.register(dist.destroy_process_group)


def external_rank(devices: int | None) -> Rank | None:
    """This process's rank if torchrun or srun has started several. One task starts its own."""
    env = os.environ
    if "LOCAL_RANK" in env and int(env.get("WORLD_SIZE", 1)) > 1:
        rank = Rank(int(env["RANK"]), int(env["WORLD_SIZE"]), int(env["LOCAL_RANK"]))
        on_machine = int(env.get("LOCAL_WORLD_SIZE", devices or 1))
    elif (tasks := int(env.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
        rank = Rank(int(env["SLURM_PROCID"]), tasks, int(env["SLURM_LOCALID"]), _slurm_address())
        on_machine = tasks // int(env["SLURM_STEP_NUM_NODES"])
    else:
        return None
    if devices not in (None, on_machine):
        raise InputError(
            f"trainer.devices={devices}, but the launcher started {on_machine} process(es) on each "
            "machine. Start one for each device, and leave trainer.devices out."
        )
    return rank


def _slurm_address() -> str:
    """The step's first machine, at a port that other jobs on it are unlikely to pick."""
    from pytorch_lightning.plugins.environments import SLURMEnvironment

    env = os.environ
    host = SLURMEnvironment.resolve_root_node_address(env["SLURM_STEP_NODELIST"])
    port = 15_000 + (37 * int(env["SLURM_JOB_ID"]) + int(env["SLURM_STEP_ID"])) % 15_000
    return f"tcp://{env.get('MASTER_ADDR', host)}:{env.get('MASTER_PORT', port)}"
