"""Adding images to a gallery. Only the new ones are embedded, and each batch is saved."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from vehreid.errors import InputError
from vehreid.gallery import approximate
from vehreid.gallery.listing import Listing
from vehreid.gallery.moving import record_move
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.survey import reconcile
from vehreid.gallery.tables import Vectors

Embedded = tuple[list[int], Vectors, dict[int, str]]  # readable rows, their vectors, others' errors


@dataclass(frozen=True)
class Indexed:
    added: int
    changed: int  # files whose contents are not what they were
    moved: int  # known contents, gone from their old path
    skipped: int  # in the gallery already, under this name or another
    unreadable: dict[str, str]  # each path, with its message


def index(
    store: GalleryStore, listing: Listing, embed: Callable[[list[str]], Iterable[Embedded]]
) -> Indexed:
    """`embed` is given the paths of the new images, and yields batches of them."""
    _settle_time_kind(store, listing.time_kinds)
    record_move(store)
    entries = list({entry.path: entry for entry in listing.entries}.values())
    survey, added = reconcile(store, entries), set[str]()
    for rows, vectors, unreadable in embed([entry.path for entry in survey.new]):
        added.update(store.add([survey.new[row] for row in rows], vectors))
        for row, why in unreadable.items():
            survey.note_unreadable(survey.new[row], why)
    # A rival may have been quicker, under another name.
    late = [entry for entry in survey.new if entry.path not in added]
    store.rename([*late, *(copy for copies in survey.copies.values() for copy in copies)])
    approximate.refresh(store)
    changed = survey.changed - survey.unreadable.keys()
    counts = len(added - changed), len(changed), survey.moved
    skipped = len(listing.entries) - sum(counts) - len(survey.unreadable)
    return Indexed(*counts, skipped, survey.unreadable)


def _settle_time_kind(store: GalleryStore, given: set[str]) -> None:
    if not given or given == {own := store.settings().time_kind}:
        return
    kinds = set(given)
    if own and any(entry.time is not None for names in store.images() for entry in names):
        kinds.add(own)
    if len(kinds) > 1:
        raise InputError(
            "All of a gallery's times must be of one kind, and these cannot be compared: "
            f"{' and '.join(sorted(kinds))}."
        )
    store.change_settings(time_kind=kinds.pop())
