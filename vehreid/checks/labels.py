"""Whether the labels are enough to train on and to score."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from vehreid.checks.report import Problem, listing
from vehreid.data.readers import VIEWPOINT_HELP
from vehreid.data.readers.published import Counts
from vehreid.data.records import Dataset, Records
from vehreid.data.sampling import fit_batch
from vehreid.errors import InputError
from vehreid.inference.evaluation import count_unmatched
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS

_PAPERS_BATCH_SIZE, _PAPERS_IMAGES_PER_VEHICLE = 64, 4


def unpublished_counts(found: dict[str, Counts], published: dict[str, Counts]) -> Iterator[Problem]:
    differences = [
        f"{name}: {found[name].images:,} images of {found[name].vehicles:,} vehicles, "
        f"not {images:,} of {vehicles:,}"
        for name, (images, vehicles) in published.items()
        if found[name] != (images, vehicles)
    ]
    if differences:
        title = "Scores cannot stand beside published ones, as splits differ in size"
        yield Problem("counts", listing(title, differences), fatal=False)


def similar_ids(splits: Iterable[Records]) -> Iterator[Problem]:
    """Ids are compared exactly, so a slip of the hand or of a spreadsheet makes a new vehicle."""
    spellings = defaultdict(list)
    for vehicle in sorted({vehicle for split in splits for vehicle in split.vehicle.tolist()}):
        spellings["".join(vehicle.casefold().split()).removesuffix(".0")].append(repr(vehicle))
    if similar := [" and ".join(ids) for ids in spellings.values() if len(ids) > 1]:
        title = "Ids that are nearly the same, but count as different vehicles"
        yield Problem("similar_ids", listing(title, similar), fatal=False)


def unmatched_queries(
    name: str, query: Records, gallery: Records, protocol: str
) -> Iterator[Problem]:
    if not (len(query) and len(gallery)):
        sizes = f"{len(query):,} queries and {len(gallery):,} gallery images"
        advice = "Give some vehicles the split test, or query and gallery."
        yield Problem("unmatched_queries", f"The {name} set has {sizes}. {advice}", fatal=True)
        return
    try:
        unmatched = count_unmatched(query, gallery, protocol)
    except InputError as error:  # the protocol needs labels that the data lacks
        yield Problem("unmatched_queries", str(error), fatal=True)
        return
    if unmatched:
        message = (
            f"{unmatched:,} of {len(query):,} {name} queries have no possible match under the "
            f"{protocol} protocol, and cannot be scored."
        )
        if count_unmatched(query, gallery, "camera_free") < unmatched:
            message += " Matches from a query's own camera count only under camera_free."
        else:
            message += (
                " The gallery has no other sighting of their vehicles: frames of a query's own "
                "track, and images nearly identical to it, do not count."
            )
        yield Problem("unmatched_queries", message, fatal=unmatched == len(query))


def unfilled_batch(train: Records) -> Iterator[Problem]:
    try:
        shape = fit_batch(train.vehicle, _PAPERS_BATCH_SIZE, _PAPERS_IMAGES_PER_VEHICLE)
    except InputError as error:
        yield Problem("batch", str(error), fatal=True)
    else:
        if shape.notice:
            yield Problem("batch", shape.notice, fatal=False)


def missing_ids(dataset: Dataset) -> Problem:
    message = (
        "The training images have no vehicle_id, so only a method that learns without labels can "
        "train on them: see docs/unlabelled.md."
    )
    no_test = " There is no test set, so a job will have no scores." * dataset.lacks_test_set
    return Problem("ids", message + no_test, fatal=False)


def missing_viewpoints(train: Records) -> Iterator[Problem]:
    """Never fatal, since PSA trains without them."""
    unlabelled = int((train.viewpoint == UNKNOWN).sum())
    if unlabelled:
        message = f"{unlabelled:,} of {len(train):,} training images have no viewpoint."
        advice = f"\n{VIEWPOINT_HELP}" if unlabelled == len(train) else ""
        yield Problem("viewpoints", message + advice, fatal=False)


def viewpoint_counts(records: Records) -> dict[str, int]:
    names = dict(enumerate(VIEWPOINTS)) | {UNKNOWN: "unknown"}
    return {name: int((records.viewpoint == code).sum()) for code, name in names.items()}
