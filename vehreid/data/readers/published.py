"""The sizes of the public benchmarks."""

from typing import NamedTuple

from vehreid.data.records import Dataset, Records


class Counts(NamedTuple):
    images: int
    vehicles: int


# The training set, then (query, gallery) for each test set from the smallest up.
_BENCHMARKS = {
    "veri": (Counts(37_778, 576), [(Counts(1_678, 200), Counts(11_579, 200))]),
    "vehicleid": (
        Counts(113_346, 13_164),  # as released: the paper prints 110,178 and 13,134
        [
            (Counts(6_493, 800), Counts(6_493, 800)),
            (Counts(13_377, 1_600), Counts(13_377, 1_600)),
            (Counts(19_777, 2_400), Counts(19_777, 2_400)),
        ],
    ),
    "veriwild": (
        Counts(277_797, 30_671),
        [
            (Counts(3_000, 3_000), Counts(38_861, 3_000)),
            (Counts(5_000, 5_000), Counts(64_389, 5_000)),
            (Counts(10_000, 10_000), Counts(128_517, 10_000)),
        ],
    ),
    "vric": (Counts(54_808, 2_811), [(Counts(2_811, 2_811), Counts(2_811, 2_811))]),
}


def count(records: Records) -> Counts:
    return Counts(len(records), len(set(records.vehicle.tolist()) - {""}))


def published_counts(dataset: Dataset) -> dict[str, Counts]:
    """By split, for the test set nearest in size. Empty unless the dataset is a benchmark."""
    if dataset.name not in _BENCHMARKS:
        return {}
    train, tests = _BENCHMARKS[dataset.name]
    query, gallery = min(tests, key=lambda test: abs(test[1].images - len(dataset.gallery)))
    return {"train": train, "query": query, "gallery": gallery}


def is_published_gallery(records: Records) -> bool:
    """Whether these are as many images, of as many vehicles, as a benchmark's gallery has."""
    galleries = [gallery for _, tests in _BENCHMARKS.values() for _, gallery in tests]
    return any(len(records) == size.images and count(records) == size for size in galleries)
