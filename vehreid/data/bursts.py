"""Finding a vehicle's near-identical images where its labels do not say which they are.

A burst is a run of such images, each like another, as the frames of a video are.
"""

import hashlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehreid.data.digests import looking_once, readable_digests, require_unchanged
from vehreid.data.likeness import SIDE, likeness, outline
from vehreid.data.memo import KEY, Memo
from vehreid.data.records import Dataset, Records
from vehreid.data.thumbnails import thumbnails
from vehreid.viewpoints import UNKNOWN

NEAR_IDENTICAL = 0.9  # the likeness of two frames
_SIMILAR_OUTLINES = 0.3
_MISSES = 3  # after which an image is not compared with any whose outline is less like its own
_MEMO = "bursts-1.npy"  # the number changes with the method


@looking_once()
def with_bursts(dataset: Dataset, cache_dir: Path, *, by_camera: bool) -> Dataset:
    """Fill in `burst` for the held-out images. `by_camera`: one camera's are junk anyway."""
    splits = {name: getattr(dataset, name) for name in ("val", "query", "gallery")}
    held_out = Records.join(list(splits.values()))
    bursts = _bursts(held_out[_untold(held_out, by_camera)], cache_dir)

    def marked(records: Records) -> Records:
        found = [bursts.get(path, UNKNOWN) for path in records.path.tolist()]
        return replace(records, burst=np.array(found, dtype=np.int64))

    changes: dict[str, Any] = {name: marked(records) for name, records in splits.items()}
    return replace(dataset, **changes)


def _untold(records: Records, by_camera: bool) -> NDArray[np.bool_]:
    """The images of vehicles whose labels cannot tell neighbouring frames from other photos."""
    _, vehicles = np.unique(records.vehicle, return_inverse=True)
    telling = [records.track, records.camera] if by_camera else [records.track]
    return np.all([np.isin(vehicles, vehicles[label == ""]) for label in telling], axis=0)


def _bursts(records: Records, cache_dir: Path) -> dict[str, int]:
    """Each readable image's burst, numbered within its vehicle."""
    vehicle_of = dict(zip(records.path.tolist(), records.vehicle.tolist(), strict=True))
    digests, _ = readable_digests(list(vehicle_of), cache_dir)
    photos: dict[str, dict[bytes, str]] = defaultdict(dict)  # by vehicle, a path for each digest
    for path in sorted(digests, key=digests.__getitem__):  # so that the rows' order is of no effect
        photos[vehicle_of[path]][digests[path]] = path
    numbers = _remembered(list(photos.values()), cache_dir)
    of_photo = dict(zip(((v, d) for v in photos for d in photos[v]), numbers, strict=True))
    return {path: of_photo[vehicle_of[path], digest] for path, digest in digests.items()}


def _remembered(vehicles: list[dict[bytes, str]], cache_dir: Path) -> list[int]:
    """The bursts of the vehicles' photos, end to end."""
    # A photo's burst depends on all the photos of its vehicle, so its key is made of both.
    half = KEY.itemsize // 2
    wholes = (hashlib.sha256(b"".join(photos)).hexdigest()[:half].encode() for photos in vehicles)
    named = zip(wholes, vehicles, strict=True)
    keys = np.array([whole + d[:half] for whole, photos in named for d in photos], dtype=KEY)
    memo = Memo(cache_dir / _MEMO, np.int32)
    numbers, known = memo.look_up(keys)
    found, stop = np.zeros(len(keys), dtype=bool), 0
    read: list[str] = []
    for photos in vehicles:
        rows = slice(stop, stop := stop + len(photos))
        if len(photos) > 1 and not known[rows].all():
            pixels, decoded = thumbnails(list(photos.values()), SIDE, grey=True)
            numbers[rows], found[rows] = number_bursts(pixels), decoded.all()
            read += photos.values()
    require_unchanged(read, cache_dir)
    memo.add(keys[found], numbers[found])
    return numbers.tolist()


def number_bursts(pictures: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Each grey picture joins the bursts of the earlier ones that it is nearly identical to."""
    outlines = np.array([outline(picture.astype(np.float32)) for picture in pictures])
    bursts = np.arange(len(pictures))
    for row, picture in enumerate(pictures):
        earlier, promise, misses = bursts[:row], outlines[:row] @ outlines[row], 0
        while misses < _MISSES and promise.max(initial=0) > _SIMILAR_OUTLINES:
            other = promise.argmax()
            pair = picture.astype(np.float32), pictures[other].astype(np.float32)
            if likeness(*pair) >= NEAR_IDENTICAL:
                joined = earlier == earlier[other]
                earlier[joined], promise[joined] = row, 0
            else:
                promise[other], misses = 0, misses + 1
    return bursts
