"""Stored stages that other code trained, which `keep=STAGE` lets a job reuse."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from vehreid.training.chain.link import CODE, Link
from vehreid.training.chain.store import Entry, Store


class Filed(NamedTuple):
    """A finished stage, as the stages after it know it."""

    entry: Entry
    key: str
    weights: str  # their digest


def place(step: Link, earlier: Mapping[str, Filed]) -> tuple[Link, list[str]]:
    """A step as it is filed when built on these stages, and the digests of their weights."""
    link = step.built_on({need: earlier[need].key for need in step.needs})
    return link, [earlier[need].weights for need in step.needs]


def with_earlier(names: Collection[str], steps: Sequence[Link]) -> set[str]:
    """A stage can only be kept together with the stages that it was built on."""
    found = set(names)
    for step in reversed(steps):
        if step.name in found:
            found.update(step.needs)
    return found


def choose_kept(store: Store, steps: Sequence[Link]) -> dict[str, Filed]:
    """As many of these steps as fit together, from stages that differ from them only in code.

    Among equals, today's code wins, and then the stage that was used last.
    """

    def extend(chosen: dict[str, Filed], left: Sequence[Link]) -> dict[str, Filed]:
        if not left:
            return chosen
        options = [chosen | {left[0].name: found} for found in _candidates(store, left[0], chosen)]
        return max((extend(option, left[1:]) for option in options or [chosen]), key=len)

    return extend({}, steps)


def _candidates(store: Store, step: Link, earlier: Mapping[str, Filed]) -> Iterator[Filed]:
    if not earlier.keys() >= set(step.needs):
        return
    link, upstream = place(step, earlier)
    current = store.entry(link.name, link.key, upstream)
    others = [
        (entry, stored)
        for entry, stored in store.siblings(link.name, upstream)
        if entry != current and all(key.startswith(CODE) for key in link.differences(stored))
    ]
    for entry, stored in [(current, link), *others]:
        if result := entry.summary():
            yield Filed(entry, stored.key, result.weights)
