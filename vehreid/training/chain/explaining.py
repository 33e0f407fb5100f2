"""Telling the user why a stage has to be trained."""

from vehreid.training.chain.link import CODE, NEED, Link
from vehreid.training.chain.store import Store

_SHOWN = 4  # differences


def why_not_stored(store: Store, link: Link) -> str:
    """How it differs from the nearest finished stage of its name."""

    def distance(stored: Link) -> tuple[int, int]:
        keys = link.differences(stored)
        return sum(not key.startswith((CODE, NEED)) for key in keys), len(keys)

    nearest = min((stored for _, stored in store.finished(link.name)), key=distance, default=None)
    if nearest is None:
        return "none is stored"
    # Settings first, and then code that was edited, before code that came or went with it.
    keys = sorted(
        link.differences(nearest),
        key=lambda key: (key.startswith(CODE), key not in nearest.recipe or key not in link.recipe),
    )
    if not keys:
        return "unless the stages before it come out as they did"
    named = [_difference(key, nearest, link) for key in keys[:_SHOWN]]
    more = f", and {len(keys) - _SHOWN} more" if len(keys) > _SHOWN else ""
    return f"the nearest stored one differs in {', '.join(named)}{more}"


def _difference(key: str, old: Link, new: Link) -> str:
    if key.startswith((CODE, NEED)) or key in ("data", "starting weights"):  # digests
        return key.replace(".", " ", 1)
    return f"{key} {old.recipe.get(key, 'default')} -> {new.recipe.get(key, 'default')}"
