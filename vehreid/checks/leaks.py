"""Ways in which the answers reach a model, so that it scores too well."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from vehreid.checks.report import Problem, listing
from vehreid.data.records import Dataset, Records


def shared_between_splits(dataset: Dataset, digests: dict[str, bytes]) -> Iterator[Problem]:
    """Vehicles and files on both sides of a split."""
    sides = {
        "train": [dataset.train],
        "val": [dataset.val],
        "test": [dataset.query, dataset.gallery],
    }
    vehicles, files = {}, {}
    for side, tables in sides.items():
        vehicles[side] = {vehicle for table in tables for vehicle in table.vehicle.tolist()}
        paths = (path for table in tables for path in table.path.tolist())
        files[side] = {digests[path]: path for path in paths if path in digests}
    for one, other in combinations(sides, 2):
        if shared := sorted(vehicles[one] & vehicles[other]):
            title = f"Vehicles in both {one} and {other}"
            yield Problem("shared_vehicles", listing(title, shared), fatal=True)
        if same := files[one].keys() & files[other].keys():
            pairs = sorted(f"{files[one][digest]} = {files[other][digest]}" for digest in same)
            title = f"Identical files in both {one} and {other}"
            yield Problem("shared_files", listing(title, pairs), fatal=True)


def copies_of_queries(
    dataset: Dataset, digests: dict[str, bytes], protocol: str
) -> Iterator[Problem]:
    if pairs := _copies(dataset.query, dataset.gallery, digests, protocol):
        title = "Queries that would match a copy of themselves"
        yield Problem("copies", listing(title, pairs), fatal=True)


def copies_in_validation(
    val: Records, digests: dict[str, bytes], protocol: str
) -> Iterator[Problem]:
    """Never fatal, since the test scores stay true whichever epoch is picked."""
    if pairs := _copies(val, val, digests, protocol):
        title = "Validation images that would match a copy of themselves, and raise val_mAP"
        yield Problem("validation_copies", listing(title, pairs), fatal=False)


def _copies(
    query: Records, gallery: Records, digests: dict[str, bytes], protocol: str
) -> list[str]:
    """Queries that would score by finding a copy of themselves, each with its copy."""
    twins = defaultdict(list)
    for path, photo, vehicle, camera in _sightings(gallery):
        twins[digests.get(path, path), vehicle].append((path, photo, camera))
    by_camera = protocol in ("image_to_image", "image_to_track")
    pairs = {
        " = ".join(sorted([path, twin]))
        for path, photo, vehicle, camera in _sightings(query)
        for twin, twin_photo, twin_camera in twins[digests.get(path, path), vehicle]
        if twin_photo != photo and not (by_camera and camera and camera == twin_camera)
    }
    return sorted(pairs)


def _sightings(records: Records) -> Iterator[tuple[str, str, str, str]]:
    labels = records.vehicle.tolist(), records.camera.tolist()
    return zip(records.path.tolist(), records.photos(), *labels, strict=True)
