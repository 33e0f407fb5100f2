"""Fresh processes, so that no contender inherits another's allocator, caches or peak memory."""

import os
import pickle
import re
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

ROOT = Path(__file__).parents[2]
ENVIRONMENT = dict(os.environ)  # as it is before vehreid's imports add to it


def run(*command: object) -> None:
    """Its output is shown only if it fails."""
    words = list(map(str, command))
    done = subprocess.run(words, cwd=ROOT, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        output = (done.stdout + done.stderr)[-4000:]
        raise ChildProcessError(f"{' '.join(words)} ended with code {done.returncode}:\n{output}")


def python(*arguments: object) -> None:
    run(sys.executable, *arguments)


def in_own_process(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    # Not multiprocessing: the child's data loaders would inherit its slow "spawn" start method.
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "call.pickle")
        file.write_bytes(pickle.dumps((function, args, kwargs)))
        python("-m", __name__, file)
        return pickle.loads(file.read_bytes())


def run_as_main(module: str, *arguments: str) -> None:
    """`python -m`, within this process."""
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def peak_megabytes() -> float:
    # getrusage would count the parent's memory too.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


if __name__ == "__main__":
    call = Path(sys.argv[1])
    function, args, kwargs = pickle.loads(call.read_bytes())
    call.write_bytes(pickle.dumps(function(*args, **kwargs)))
