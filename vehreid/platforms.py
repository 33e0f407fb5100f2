"""The operating systems that vehreid runs on."""

import logging
import platform
from functools import cache

from vehreid.errors import InputError

log = logging.getLogger(__name__)


@cache  # a sweep says it once
def check_platform() -> None:
    """Windows lacks the signals and links that jobs rely on. macOS has them."""
    system = platform.system()
    if system == "Windows":
        raise InputError("vehreid runs on Linux: on Windows, install and run it inside WSL 2.")
    if system == "Darwin":
        log.warning(
            "vehreid is supported on Linux: on macOS it is untested, trains on the CPU only, "
            "and can abort where FAISS and PyTorch each load their own OpenMP."
        )
