"""`torch.compile`, for the stages that run long enough to repay it."""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Literal

import torch

from vehreid.distributed import world_size
from vehreid.fingerprint import incidental
from vehreid.training.stage.base import Stage

# Compiling takes about a minute, and is taken to save a few milliseconds a step on a GPU.
WORTHWHILE_STEPS = 20_000


@incidental
def worth_compiling(choice: bool | Literal["auto"], device: torch.device, steps: int) -> bool:
    if choice != "auto":
        return choice
    # With several GPUs, every synchronised BatchNorm would break the graph.
    suited = device.type == "cuda" and world_size() == 1 and find_spec("triton") is not None
    return suited and steps >= WORTHWHILE_STEPS


@incidental
def compile_networks(stage: Stage) -> None:
    """In place, so that the weights keep their names."""
    torch.compiler.reset()  # earlier stages and jobs would use up the allowance of variants
    # What does not compile runs as written. For that, the backward pass has to be tried up front.
    _turn_on("torch._dynamo.config", "suppress_errors")
    _turn_on("torch._functorch.config", "force_non_lazy_backward_lowering")
    for network in stage.networks().values():
        network.compile()


def _turn_on(module: str, switch: str) -> None:
    """These are private to PyTorch, whose settings refuse a name that their version lacks."""
    with suppress(ImportError, AttributeError):
        setattr(import_module(module), switch, True)
