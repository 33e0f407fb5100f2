"""What checking a dataset finds."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from vehreid.data.readers.published import Counts
from vehreid.errors import InputError

SPLITS = ("train", "val", "query", "gallery")
_EXAMPLES = 5


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    fatal: bool  # it would stop training or falsify a score


@dataclass(frozen=True)
class CheckReport:
    """All but the problems are by split."""

    counts: dict[str, Counts]
    published: dict[str, Counts]
    viewpoints: dict[str, dict[str, int]]  # images per viewpoint, "unknown" included
    problems: list[Problem]

    @classmethod
    def of_unreadable(cls, error: InputError) -> Self:
        counts = dict.fromkeys(SPLITS, Counts(0, 0))
        return cls(counts, {}, {}, [Problem("unreadable", str(error), fatal=True)])

    @property
    def fatal(self) -> bool:
        return any(problem.fatal for problem in self.problems)

    def to_json(self) -> dict[str, Any]:
        splits = {name: counts._asdict() for name, counts in self.counts.items()}
        for name, counts in self.published.items():
            splits[name]["published"] = counts._asdict()
        problems = [asdict(problem) for problem in self.problems]
        return splits | {"viewpoints": self.viewpoints, "problems": problems}

    def raise_if_fatal(self) -> None:
        if self.fatal:
            raise InputError("\n".join(p.message for p in self.problems if p.fatal))


def listing(title: str, items: list[str]) -> str:
    more = [f"and {len(items) - _EXAMPLES:,} more"] if len(items) > _EXAMPLES else []
    return "\n  ".join([f"{title} ({len(items):,}):", *items[:_EXAMPLES], *more])
