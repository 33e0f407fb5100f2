"""Ending all ranks when one fails. NCCL would leave the others blocked, with their GPUs held.

Rank 0 listens to each of the others, and they listen to rank 0, on threads and over gloo, which
notices a process that has died. A rank's last word on a job is its error, or empty.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import Any

import torch
import torch.distributed as dist

from vehreid.distributed import rank, world_size
from vehreid.errors import describe
from vehreid.training.launch.signals import STOP_SECONDS, UNWIND_SECONDS, exit_abruptly

WORD_BYTES = 2**14


@contextmanager
def watching_peers(report: Callable[[str], None]) -> Iterator[None]:
    """If another rank fails during this block, `report` the cause and exit."""
    if world_size() == 1:
        yield
        return
    group, heard = _group(dist.group.WORLD), threading.Event()

    def watch(peer: int) -> None:
        cause = _listen(peer, group)
        heard.set()
        if cause:
            time.sleep(UNWIND_SECONDS)  # the main thread may be about to fail in the same way
            exit_abruptly(cause, 1, report)

    peers = range(1, world_size()) if rank() == 0 else range(1)
    watchers = [threading.Thread(target=watch, args=[peer], daemon=True) for peer in peers]
    for watcher in watchers:
        watcher.start()
    try:
        yield
    except Exception as error:
        if rank() != 0:
            _tell(0, f"Rank {rank()} failed: {describe(error)[-WORD_BYTES // 5 :]}", group)
            heard.wait(STOP_SECONDS)  # or rank 0 would log a broken connection as the cause
        raise
    for peer in peers:
        _tell(peer, "", group)
    for watcher in watchers:
        watcher.join()


@cache
def _group(world: object) -> Any:
    return dist.new_group(backend="gloo", timeout=timedelta(days=10_000))


def _tell(peer: int, word: str, group: Any) -> None:
    padded = bytearray(word.encode(errors="backslashreplace")[:WORD_BYTES].ljust(WORD_BYTES))
    with suppress(RuntimeError):  # the peer is gone, which its watcher has heard
        dist.send(torch.frombuffer(padded, dtype=torch.uint8), peer, group)


def _listen(peer: int, group: Any) -> str:
    padded = bytearray(WORD_BYTES)
    try:
        dist.recv(torch.frombuffer(padded, dtype=torch.uint8), peer, group)
    except RuntimeError:
        return f"Rank {peer} ended before the job did."
    return padded.decode(errors="replace").rstrip()
