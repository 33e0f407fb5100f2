"""Whether a device works, and in which precision."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from vehreid.errors import InputError

log = logging.getLogger(__name__)

DEVICE_FILES = Path("/dev")
OLDEST_IN_CUDA_13 = (7, 5)  # compute capability
USE_CUDA_12 = (
    "install the build for CUDA 12.6, which runs cards from the GTX 900 to the H100: `pip install "
    "--force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/cu126`"
)
OTHER_BUILDS = "https://pytorch.org/get-started/locally"


def usable_device(name: str | None = None) -> torch.device:
    """The named device, or else the GPU if there is one, once it has run a real kernel.

    PyTorch also counts the cards that its build, or their driver, is too new or too old for.
    """
    name = name or ("cuda" if has_gpu() else "cpu")
    try:
        device = torch.device(name)
        return device if device.type == "cpu" else _run_kernel(device)
    except (RuntimeError, AssertionError, ImportError) as error:  # the last two: not in this build
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"The device {name!r} cannot be used: {cause}\n{_remedy(name, cause)}"
            "To use the CPU, give trainer.accelerator=cpu to a job, --device cpu to a tool, or "
            "device='cpu' in Python."
        ) from None


def has_gpu() -> bool:
    """Also one that PyTorch cannot count because its driver is broken."""
    if torch.cuda.device_count():
        return True
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    cards = DEVICE_FILES.glob("nvidia[0-9]*")
    if hidden or not any(os.access(card, os.W_OK) for card in cards):
        return False
    if not torch.backends.cuda.is_built():
        log.warning("This PyTorch has no CUDA, so the GPU stays idle. See %s", OTHER_BUILDS)
    return torch.backends.cuda.is_built()


def _run_kernel(device: torch.device) -> torch.device:
    pixel = torch.ones(1, 1, 1, 1, device=device)
    torch.conv2d(pixel, pixel).item()  # cuDNN has limits of its own
    return pixel.device


def _remedy(name: str, cause: str) -> str:
    build = f"PyTorch {torch.__version__} is built for CUDA {torch.version.cuda}"
    if "driver" in cause.lower():
        return f"{build}. Update the NVIDIA driver (CUDA 13 needs 580), or {USE_CUDA_12}.\n"
    if "no kernel image" not in cause and "devices with SM <" not in cause:  # the latter, cuDNN's
        return ""
    card = torch.cuda.get_device_properties(name)
    too_old = (card.major, card.minor) < OLDEST_IN_CUDA_13
    fix = USE_CUDA_12 if too_old else f"install a newer build from {OTHER_BUILDS}"
    return f"{build}, and cannot run the {card.name}. To use it, {fix}.\n"


def has_bf16(device: torch.device) -> bool:
    """Hardware that has to emulate bf16 is slower in it than in float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = Path("/proc/cpuinfo")
    flags = cpu.read_text(encoding="utf-8") if cpu.exists() else ""
    return device.type == "cpu" and ("avx512_bf16" in flags or "amx_bf16" in flags)


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute float32 as float32. By default, cuDNN rounds convolutions' inputs to TF32.

    PyTorch has an old and a new set of switches for this, and raises if it finds them at odds. So
    both are set, and both are put back.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    switches = [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv]
    before = [switch.fp32_precision for switch in switches]
    products, convolutions = "highest", True  # where a user of the new switches has left the old
    with suppress(RuntimeError):
        products = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        convolutions = cudnn.allow_tf32

    def choose(products: str, convolutions: bool, precisions: list[str]) -> None:
        with warnings.catch_warnings(action="ignore"):  # PyTorch 2.9 deprecates the old ones
            torch.set_float32_matmul_precision(products)
            cudnn.allow_tf32 = convolutions
        for switch, precision in zip(switches, precisions, strict=True):
            switch.fp32_precision = "none"  # follow the backend's switch again, if it did
            if switch.fp32_precision != precision:
                switch.fp32_precision = precision

    choose("highest", False, ["ieee"] * len(switches))
    try:
        yield
    finally:
        choose(products, convolutions, before)
