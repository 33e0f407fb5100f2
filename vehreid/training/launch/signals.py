"""How a process stops, even while its main thread is blocked in a CUDA call or a collective."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NoReturn

from vehreid.errors import describe

# Together they stay under the 30 seconds that SLURM and torchrun leave before they kill.
UNWIND_SECONDS = 5  # for the main thread to stop by itself
CALLBACK_SECONDS = 20  # for the callbacks, if it does not
STOP_SECONDS = UNWIND_SECONDS + CALLBACK_SECONDS + 2

_callbacks: list[Callable[[str], None]] = []
_exiting = threading.RLock()  # never released: no thread may exit under another's callbacks


class Stopped(SystemExit):
    """By a signal. The exit code is 128 plus its number, as a shell would report it."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.signal = signal.Signals(number)

    def __str__(self) -> str:
        return f"Stopped by {self.signal.name}"


def left_to_submitit() -> set[signal.Signals]:
    """On preemption it sits out SIGTERM, and requeues the job on the signal that follows."""
    if "SUBMITIT_FOLDER" not in os.environ:
        return set()
    requeue = signal.Signals[f"SIG{os.environ.get('SUBMITIT_PREEMPT_SIGNAL', 'USR2')}"]
    return {signal.SIGTERM, requeue}


def stopping_signals() -> list[signal.Signals]:
    return [s for s in (signal.SIGTERM, signal.SIGINT) if s not in left_to_submitit()]


def exit_on_signals() -> None:
    """Unwind on Ctrl-C or SIGTERM, so that children are stopped and runs are closed.

    Call it again once a fit has started: Lightning installs a SIGTERM handler of its own, which
    exits with 0, under submitit too.
    """

    def stop(number: int, _: object) -> None:
        if number in stopping_signals():
            raise Stopped(number)

    if threading.current_thread() is threading.main_thread():
        for number in {signal.SIGTERM, signal.SIGINT}:
            signal.signal(number, stop)


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """`exit_on_signals` for a while. After the block has unwound, the caller's own handler gets
    the signal, so that Ctrl-C in a notebook is the usual KeyboardInterrupt."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        try:
            exit_on_signals()
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)
    except Stopped as stop:
        signal.raise_signal(stop.signal)
        raise


@contextmanager
def on_abrupt_exit(callback: Callable[[str], None]) -> Iterator[None]:
    """If the process has to exit without unwinding this block, call `callback(cause)` first.

    It runs on another thread, for at most `CALLBACK_SECONDS`, while the main thread may be blocked
    or still running. So keep the block open until your own clearing up is over, and have the
    callback wait for that if it has begun: the process ends as soon as the callbacks return.
    """
    _callbacks.append(callback)
    try:
        yield
    finally:
        _callbacks.remove(callback)


def prepare_to_exit(cause: str) -> None:
    """Run the callbacks of `on_abrupt_exit`. Only this thread can end the process afterwards."""

    def run(callbacks: list[Callable[[str], None]]) -> None:
        for callback in callbacks:
            with suppress(Exception):
                callback(cause)

    _exiting.acquire()
    thread = threading.Thread(target=run, args=[_callbacks[::-1]], daemon=True)
    thread.start()
    thread.join(CALLBACK_SECONDS)


def exit_abruptly(cause: str, code: int, report: Callable[[str], None] | None = None) -> NoReturn:
    try:
        prepare_to_exit(cause)
        if report:
            report(cause)
    finally:
        os._exit(code)


@cache
def enforce_stops() -> None:
    """For a process of our own: exit after a stopping signal even if the main thread does not.

    Python runs handlers only on the main thread, but reports each signal to a pipe at once.
    """
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))  # not a child's signals

    def watch() -> None:
        while (number := os.read(reading, 1)[0]) not in stopping_signals():
            pass
        time.sleep(UNWIND_SECONDS)
        exit_abruptly(str(Stopped(number)), 128 + number)

    threading.Thread(target=watch, daemon=True).start()


@cache
def exit_with_parent(parent: int) -> None:
    """Stop when the parent is gone, even if it was killed with no time to say so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        exit_abruptly("The process that started the job was killed", 1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def exit_at_once_on_failure(report: Callable[[str], None]) -> Iterator[None]:
    """For one rank of several. The others wait in a collective, so an orderly exit could hang, and
    going on to a sweep's next job would answer them with the wrong messages."""
    try:
        yield
    except SystemExit as stop:  # ours, or submitit's once it has requeued the job
        exit_abruptly(str(stop), stop.code if isinstance(stop.code, int) else 1)
    except Exception as error:
        exit_abruptly(describe(error), 1, report)
