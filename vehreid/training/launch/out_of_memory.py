"""What to tell the user when a GPU is full."""

import torch

from vehreid.errors import InputError
from vehreid.training.job import Job
from vehreid.training.launch.hardware import Precision

# Where CUDA or one of its libraries allocates, and not PyTorch, the error is a plain RuntimeError.
_SIGNS = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED", "DEVICE_ALLOCATION_FAILED")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in _SIGNS)


def memory_advice(error: Exception, job: Job, precision: Precision) -> InputError:
    """Only settings that apply to this job, and that leave its batch as it is."""
    ways = ["more GPUs in trainer.devices, which share each batch"]
    backbone = getattr(job.model, "backbone", None)
    if backbone and not getattr(backbone, "checkpointing", False):
        ways.insert(0, "model.backbone.checkpointing=true, which recomputes activations")
    if precision == "32-true":
        ways.append("trainer.precision=bf16-mixed, or 16-mixed on an older GPU")
    cause = ". ".join(str(error).partition("\n")[0].split(". ")[:3])
    heading = "The GPU ran out of memory. To need less with the same global batch, use:"
    return InputError("\n  ".join([heading, *ways]) + f"\nPyTorch said: {cause}")
