"""Labels that are the names of folders and files."""

import logging
import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from vehreid.data.images import find_images
from vehreid.data.readers.file_names import market_label, market_labels
from vehreid.data.readers.split_names import holds_no_label, settled, split_of_folder
from vehreid.data.readers.table import Table
from vehreid.errors import InputError

log = logging.getLogger(__name__)

Names = tuple[str, ...]  # of the folders from the root down to an image

_CAMERA = re.compile(r"(cam|camera|kamera|cctv)([\W_\d].*)?", re.IGNORECASE)
_SHORT_CAMERA = re.compile(r"c[_-]?\d+(s\d+)?", re.IGNORECASE)  # at the top, it may be a car
_FEW_GROUPS, _MANY_PER_GROUP = 8, 5
_ADVICE = "List the images in labels.csv, with the columns path, vehicle_id and camera"


def read_folders(root: Path, folders: Collection[Path]) -> Table:
    """Vehicles' folders or Market-style names, within any folders of splits and of cameras."""
    paths = list(map(str, _find(root, folders)))
    parents = [path.rpartition(os.sep)[0] for path in paths]
    below = {parent: _labels_in(Path(parent).relative_to(root).parts) for parent in set(parents)}
    cameras_first = _start_with_cameras({names for _, names in below.values()})
    splits, vehicles, cameras = [], [], []
    for parent in parents:
        split, names = below[parent]
        camera, names = (names[0], names[1:]) if cameras_first and names else ("", names)
        splits.append(split)
        vehicles.append(names[0] if names else "")
        cameras.append(camera or next(filter(is_camera, names[1:]), ""))
    columns = {"path": paths, "vehicle_id": vehicles, "camera": cameras, "split": settled(splits)}
    table = Table(columns, paths.__getitem__)
    if named := market_labels(paths):
        table = _with_named_labels(table, named)
    else:
        table = _without_loose_images(root, table)
        if not cameras_first:
            _refuse_groups(root, {names for _, names in below.values() if names})
    if len(set(table["vehicle_id"])) < 2:
        raise _unlabelled(root)
    if any(table["split"]):
        table.filled("split")
    return table


def _find(root: Path, folders: Collection[Path]) -> list[Path]:
    splits = [folder for folder in folders if split_of_folder(folder.name)]
    others = (
        [folder for folder in folders if folder not in splits and find_images(folder)]
        if splits
        else []
    )
    if len(splits) == 1 and others:
        raise InputError(f"{splits[0]} looks like a split, but {others[0]} does not. {_ADVICE}")
    if others:
        log.warning("Skipping %d folder(s) not named after a split: %s", len(others), others[0])
    # Each split is listed by itself, as one may be made of links into another.
    return [image for folder in splits or [root] for image in find_images(folder)]


def _labels_in(names: Names) -> tuple[str, Names]:
    """The split, and the other names that say something: a folder named images does not."""
    telling = [name for name in names if not holds_no_label(name)]
    splits = []
    for name in list(telling):
        if split := split_of_folder(name):
            splits.append(split)
            telling.remove(name)
    return splits[-1] if splits else "", tuple(telling)


def is_camera(name: str) -> bool:
    return bool(_CAMERA.fullmatch(name) or _SHORT_CAMERA.fullmatch(name))


def _start_with_cameras(folders: set[Names]) -> bool:
    outer = {names[0] for names in folders if names}
    inner = {names[1] for names in folders if names[1:]}
    fits = is_camera if len(inner) > len(outer) else _CAMERA.fullmatch
    return all(map(fits, outer))


def _with_named_labels(table: Table, named: list[tuple[str, str]]) -> Table:
    by_name, cameras = (list(column) for column in zip(*named, strict=True))
    table = table.with_columns(camera=cameras)
    by_folder = table["vehicle_id"]
    if len(set(by_folder)) < 2 or not all(by_folder):
        return table.with_columns(vehicle_id=by_name)
    first: dict[str, str] = {}
    for row, (folder, vehicle) in enumerate(zip(by_folder, by_name, strict=True)):
        if first.setdefault(folder, vehicle) != vehicle:
            cause = f"its folder says vehicle {folder}, but the names in it say {first[folder]}"
            raise table.error(row, f"{cause} and {vehicle}. {_ADVICE}")
    return table


def _without_loose_images(root: Path, table: Table) -> Table:
    loose = [row for row, vehicle in enumerate(table["vehicle_id"]) if not vehicle]
    if not loose:
        return table
    paths = table["path"]
    if len(loose) == len(table) and any(map(market_label, paths)):
        row = next(row for row in loose if not market_label(paths[row]))
        raise table.error(row, "not named VEHICLE_cCAMERA..., like 0002_c1_0.jpg, as others are")
    if len(loose) == len(table):
        raise _unlabelled(root)
    for row in loose:
        if Path(paths[row]).parent != root:
            raise table.error(row, f"it is in no vehicle's folder. {_ADVICE}")
    log.warning("Skipping %d image(s) in %s that are in no vehicle's folder", len(loose), root)
    return table.only([row for row, vehicle in enumerate(table["vehicle_id"]) if vehicle])


def _refuse_groups(root: Path, folders: set[Names]) -> None:
    """Vehicles outnumber cameras, days and splits, so a few folders of many may be those."""
    pairs = {names[:2] for names in folders}
    if not pairs or any(len(pair) < 2 or is_camera(pair[1]) for pair in pairs):
        return
    outer, inner = {pair[0] for pair in pairs}, Counter(pair[1] for pair in pairs)
    recurring = sum(count > 1 for count in inner.values())
    few_of_many = len(outer) <= _FEW_GROUPS and len(inner) >= _MANY_PER_GROUP * len(outer)
    if few_of_many or recurring > len(outer):
        group, member = min(pairs)
        raise InputError(
            f"{root}: it is unclear whether the {len(outer):,} folders such as {group} are the "
            f"vehicles, or the {len(inner):,} within them, such as {member}. {_ADVICE}. "
            "Folders named like cam1, cam_gate, train or test need no list"
        )


def _unlabelled(root: Path) -> InputError:
    return InputError(
        f"{root} holds neither labels.csv nor one folder of images per vehicle, nor images named "
        "like 0002_c1_0.jpg (vehicle, camera). dataset.root may also name a CSV file"
    )
