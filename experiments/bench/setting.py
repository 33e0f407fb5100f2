"""What every row is given: the machine, the options, and a way to run each contender."""

import os
import platform
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, Literal

from experiments.bench.processes import Arguments, Result, in_own_process
from experiments.bench.timing import Repeats

Contender = Literal["vehreid", "fast-reid", "plain", "limit"]


@dataclass(frozen=True)
class Machine:
    description: str
    has_gpu: bool
    precision: str  # that training chooses here


def describe_machine() -> Machine:
    import torch

    from vehreid.training.entry.python import compose_job
    from vehreid.training.launch.hardware import choose_hardware

    hardware = choose_hardware(compose_job().trainer, local_rank=0)
    has_gpu = hardware.device.type == "cuda"
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    description = (
        f"{torch.cuda.get_device_name() if has_gpu else 'No GPU'}; "
        f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()} "
        f"({torch.backends.cpu.get_cpu_capability()}); PyTorch {torch.__version__} on "
        f"{torch.get_num_threads()} threads; automatic precision {hardware.precision}."
    )
    return Machine(description, has_gpu, hardware.precision)


@dataclass(frozen=True)
class Bench:
    scratch: Path
    machine: Machine
    repeats: Repeats
    contenders: frozenset[Contender]
    fast_reid: Path | None
    street: Path | None

    def run(
        self,
        contender: Contender,
        function: Callable[Arguments, Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result | None:
        """In a process of its own. None if this contender is left out."""
        return in_own_process(function, *args, **kwargs) if contender in self.contenders else None

    def run_peer(
        self,
        function: Callable[Concatenate[Path, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result | None:
        """`function` gets fast-reid's checkout first."""
        if self.fast_reid is None:
            return None
        return self.run("fast-reid", function, self.fast_reid, *args, **kwargs)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))
