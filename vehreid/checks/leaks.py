"""Ways in which the answers reach a model, so that it scores too well."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from vehreid.checks.report import Problem, listing
from vehreid.data.records import Dataset, Records
from vehreid.inference.evaluation import held_out_splits, retrieval_labels
from vehreid.inference.seen import find_seen, record_of
from vehreid.scoring.labels import Truth, encode
from vehreid.scoring.passages import both
from vehreid.scoring.protocols import without_cameras

_COPIES = {
    "test": ("copies", "Queries that would match a copy of themselves"),
    "val": ("validation_copies", "Validation images that would match a copy of themselves"),
}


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


def shared_tracks(dataset: Dataset) -> Iterator[Problem]:
    """Where training images have no ids, only a track can tell that a vehicle is on both sides."""

    def tracks(*tables: Records) -> set[tuple[str, str]]:
        pairs = (zip(t.camera.tolist(), t.track.tolist(), strict=True) for t in tables)
        return {(camera, track) for each in pairs for camera, track in each if track}

    if shared := tracks(dataset.train) & tracks(dataset.val, dataset.query, dataset.gallery):
        named = sorted(f"track {track} of camera {camera}" for camera, track in shared)
        title = "Tracks that have both training images and validation or test images"
        yield Problem("shared_tracks", listing(title, named), fatal=True)


def saved_again(dataset: Dataset, cache_dir: Path) -> Iterator[Problem]:
    """Training pictures among the held-out ones, in files that need not be identical."""
    held_out = dataset.val, dataset.query, dataset.gallery
    if seen := find_seen(record_of(dataset.train, cache_dir), *held_out, cache_dir=cache_dir):
        title = "Validation or test images that are training images, saved again or resized"
        yield Problem("shared_pictures", listing(title, seen), fatal=True)


def copies_of_queries(
    dataset: Dataset, split: str, digests: dict[str, bytes], protocol: str
) -> Iterator[Problem]:
    """Identical files that the labels call different sightings. Each is listed once."""
    query, gallery = held_out_splits(dataset)[split]
    paths = query.path.tolist() + gallery.path.tolist()
    contents = encode([digests.get(path, path) for path in paths])
    if contents.max(initial=-1) + 1 == len(set(paths)):
        return
    # If only identical files count as one vehicle, a query's matches are its copies.
    of_query, of_gallery = retrieval_labels(query, gallery)
    twins = both(np.concatenate([of_query.vehicle, of_gallery.vehicle]), contents)
    of_query = replace(of_query, vehicle=twins[: len(query)])
    of_gallery = replace(of_gallery, vehicle=twins[len(query) :])
    truth = Truth(without_cameras(of_query) if protocol == "camera_free" else of_query, of_gallery)
    rows = np.flatnonzero(truth.has_match())
    pairs = []
    for row in rows[np.unique(twins[rows], return_index=True)[1]].tolist():
        _, columns, is_match = truth.pairs(slice(row, row + 1))
        pairs.append(f"{query.path[row]} = {gallery.path[columns[is_match][0]]}")
    if pairs:
        kind, title = _COPIES[split]
        yield Problem(kind, listing(title, sorted(pairs)), fatal=True)
