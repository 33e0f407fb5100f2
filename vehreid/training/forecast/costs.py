"""The pieces of work that a job consists of, and their sum over a job or a sweep."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path

from rich.filesize import decimal

from vehreid import files

_IN_SWEEP = "plans"


@dataclass(frozen=True)
class Cost:
    identity: str  # the jobs of a sweep do work of one identity only once
    seconds: float = 0
    memory_bytes: int = 0  # at its peak, on each device
    disk_bytes: int = 0


def total(costs: Iterable[Cost]) -> dict[str, float]:
    once = {cost.identity: cost for cost in costs}.values()
    return {
        "seconds": sum(cost.seconds for cost in once),
        "memory_bytes": max((cost.memory_bytes for cost in once), default=0),
        "disk_bytes": sum(cost.disk_bytes for cost in once),
    }


def in_words(figures: dict[str, float]) -> tuple[str, str, str]:
    """The time, the memory and the disk."""
    memory, disk = (decimal(int(figures[name])) for name in ("memory_bytes", "disk_bytes"))
    return str(timedelta(seconds=round(figures["seconds"]))), memory, disk


def note_for_sweep(sweep_folder: Path, job: str, costs: Iterable[Cost]) -> None:
    files.write(sweep_folder / _IN_SWEEP / f"{job}.json", json.dumps(list(map(asdict, costs))))


def of_sweep(sweep_folder: Path) -> list[list[Cost]]:
    """For each of its jobs that has been planned so far."""
    notes = sorted(sweep_folder.glob(f"{_IN_SWEEP}/*.json"))
    return [[Cost(**cost) for cost in json.loads(note.read_bytes())] for note in notes]
