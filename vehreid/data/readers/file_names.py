"""Files that are named after their vehicle and camera, as Market-1501's and VeRi-776's are."""

import os
import re
from collections.abc import Iterable

_MARKET_NAME = re.compile(r"(.+?)_(c(?:am(?:era)?_?)?\d{1,4})(?:s\d+)?[_. -]", re.IGNORECASE)


def market_label(path: str) -> tuple[str, str] | None:
    """The vehicle and camera in a name such as 0002_c1s1_000451_03.jpg or 0002_c002_0.jpg."""
    named = _MARKET_NAME.match(path.rpartition(os.sep)[2])
    return (named[1], named[2]) if named else None


def market_labels(paths: Iterable[str]) -> list[tuple[str, str]]:
    """Empty unless every file is named so."""
    labels = []
    for path in paths:
        if not (label := market_label(path)):
            return []
        labels.append(label)
    return labels
