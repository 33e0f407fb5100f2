"""Medians of whole runs, and of training steps."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from statistics import median
from typing import TypeVar

WINDOW_SECONDS = 1.0

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Repeats:
    runs: int = 3
    patience: float = 30  # seconds, after which no further run starts

    def repeat(self, run: Callable[[], tuple[float, Outcome]]) -> list[tuple[float, Outcome]]:
        """`run` returns the seconds that it took, and what came of it."""
        runs: list[tuple[float, Outcome]] = []
        while len(runs) < self.runs and sum(seconds for seconds, _ in runs) < self.patience:
            runs.append(run())
        return runs

    def median_run(self, run: Callable[[], tuple[float, Outcome]]) -> tuple[float, Outcome]:
        """One whole run, so that its time and its outcome agree: of two middle ones, the slower."""
        runs = sorted(self.repeat(run), key=itemgetter(0))
        return runs[len(runs) // 2]

    def median_of(self, measure: Callable[[], float]) -> float:
        """`measure` returns the seconds that it took."""
        return median(seconds for seconds, _ in self.repeat(lambda: (measure(), None)))

    def time(self, work: Callable[..., object], *arguments: object) -> float:
        return self.median_of(lambda: seconds_of(work, *arguments))


def now() -> float:
    """Once the GPU has caught up. The clock is the same in all processes."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.monotonic()


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    started = now()
    work(*arguments)
    return now() - started


class Stopwatch:
    """Times steps in windows of a second or of one step, whichever is longer. The first warms up.

    Single fast steps would mislead: loaders deliver in bursts, and a GPU runs behind its host.
    """

    def __init__(self, windows: int) -> None:
        self.wanted, self.started, self.steps = windows, now(), 0
        self.windows: list[float] = []

    def tick(self) -> bool:
        """Call after each step, until it says that there are enough."""
        self.steps += 1
        if time.monotonic() - self.started >= WINDOW_SECONDS:
            ended = now()
            self.windows.append((ended - self.started) / self.steps)
            self.started, self.steps = ended, 0
        return len(self.windows) > self.wanted

    def rate(self, batch_size: int) -> float:
        """Images per second."""
        return batch_size / median(self.windows[1:])


class Enough(BaseException):
    """Not an Exception, so that the interrupted program does not report it as a failure."""


def train_until(enough: Callable[[], bool], train: Callable[[], object]) -> None:
    """Run any PyTorch training program, asking after each optimiser step whether to stop it."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    def ask(*_: object) -> None:
        if enough():
            raise Enough

    with register_optimizer_step_post_hook(ask), suppress(Enough):
        train()
        raise RuntimeError("Training ended before it had been timed.")


def seconds_to_first_step(started: float, train: Callable[[], object]) -> float:
    stepped = []

    def note() -> bool:
        stepped.append(now())
        return True

    train_until(note, train)
    return stepped[0] - started
