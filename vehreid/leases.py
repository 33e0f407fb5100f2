"""Marking what a process is using in the store, so that pruning leaves it alone."""

import atexit
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from glob import escape
from pathlib import Path

from filelock import FileLock, Timeout

_until_exit = ExitStack()
atexit.register(_until_exit.close)
_held: ContextVar[ExitStack] = ContextVar("held")


@contextmanager
def leasing() -> Iterator[None]:
    """Leases that are taken within this end with it. Any others last as long as the process."""
    with ExitStack() as held:
        token = _held.set(held)
        held.callback(_held.reset, token)
        yield


def lease(item: Path) -> None:
    """Take it before looking whether the item exists."""
    file = item.with_name(f".{item.name}.{secrets.token_hex(4)}.lease")
    held = _held.get(_until_exit)
    held.callback(file.unlink, missing_ok=True)
    held.enter_context(FileLock(file, thread_local=False))


def is_leased(item: Path) -> bool:
    """This also clears the leases of processes that were killed."""
    for file in item.parent.glob(f".{escape(item.name)}.*.lease"):
        if is_locked(file):
            return True
        file.unlink(missing_ok=True)
    return False


def is_locked(file: Path) -> bool:
    try:
        with FileLock(file, timeout=0):
            return False
    except Timeout:
        return True
