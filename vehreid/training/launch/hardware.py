"""Choosing the device and the precision by what the machine has."""

from dataclasses import dataclass
from typing import Literal

import torch

from vehreid.devices import has_bf16, has_gpu, usable_device
from vehreid.errors import InputError
from vehreid.training.launch.settings import HardwareConfig

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


@dataclass(frozen=True)
class Hardware:
    """This process's device."""

    device: torch.device
    precision: Precision


def count_gpus(config: HardwareConfig) -> int:
    """How many this machine offers the job: 0 when it is to run on the CPU."""
    gpus = 0
    if config.accelerator != "cpu" and has_gpu():
        gpus = torch.cuda.device_count()
        if not gpus:
            usable_device("cuda")  # raises with what is wrong with the driver
    if config.accelerator in ("cuda", "gpu") and not gpus:
        raise InputError(f"trainer.accelerator={config.accelerator}, but PyTorch sees no GPU.")
    if config.named_gpus and max(config.named_gpus) >= gpus:
        found = f"its GPUs are numbered 0 to {gpus - 1}" if gpus else "it has none"
        raise InputError(
            f"trainer.devices gives the job GPU {max(config.named_gpus)}, but {found}."
        )
    return gpus


def choose_hardware(config: HardwareConfig, local_rank: int) -> Hardware:
    device = torch.device("cpu")
    if gpus := count_gpus(config):
        indices = config.named_gpus or range(gpus)  # SLURM may show each task only its own
        device = usable_device(f"cuda:{indices[local_rank % len(indices)]}")
    if config.precision == "16-mixed" and not gpus:
        raise InputError("trainer.precision=16-mixed needs a GPU. On a CPU, use bf16-mixed.")
    return Hardware(device, _fastest(device) if config.precision == "auto" else config.precision)


def _fastest(device: torch.device) -> Precision:
    if has_bf16(device):
        return "bf16-mixed"
    return "16-mixed" if device.type == "cuda" else "32-true"
