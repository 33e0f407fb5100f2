"""Preparing the next items of a loop while the current one is in use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def prefetched(prepare: Callable[[T], R], items: Iterable[T], ahead: int = 1) -> Iterator[R]:
    """`map(prepare, items)`, on a thread that stays up to `ahead` items in front of the caller."""
    pending: deque[Future[R]] = deque()
    thread = ThreadPoolExecutor(1)
    try:
        for item in items:
            pending.append(thread.submit(prepare, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        thread.shutdown(cancel_futures=True)
