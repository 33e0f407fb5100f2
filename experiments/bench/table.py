"""The Markdown table that most rows print."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from vehreid.report.formats import to_markdown

HEADER = [
    *("Work", "Unit", "vehreid", "fast-reid", "Plain", "Limit"),
    *("Gain on fast-reid", "Gain on plain", "Share of limit"),
]


@dataclass(frozen=True)
class Line:
    work: str
    unit: Literal["images/s", "frames/s", "s", "MB"]
    ours: float | None
    peer: float | None = None
    plain: float | None = None
    limit: float | None = None

    def gain(self, other: float | None) -> float | None:
        """How many times better ours is."""
        if not self.ours or not other:
            return None
        return self.ours / other if self.unit.endswith("/s") else other / self.ours

    def cells(self) -> list[str]:
        values = map(figure, (self.ours, self.peer, self.plain, self.limit))
        gains = (times(self.gain(other)) for other in (self.peer, self.plain))
        share = self.gain(self.limit)
        return [self.work, self.unit, *values, *gains, f"{share:.0%}" if share else ""]


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def render(lines: Iterable[Line], *notes: str) -> str:
    """Without the columns that no line fills."""
    rows = [HEADER, *(line.cells() for line in lines)]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    table = to_markdown([list(row) for row in zip(*columns, strict=True)])
    return table + "".join(f"\n{note}\n" for note in notes)
