"""The user's own data, in one folder per vehicle."""

import logging
from pathlib import Path

from vehreid.data.images import find_images
from vehreid.data.readers.splits import draw_split
from vehreid.data.readers.text import composed
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError

log = logging.getLogger(__name__)

_SPLIT_FOLDERS = {"train", "val", "test", "query", "gallery", "image_train", "image_test"}


def read_folders(root: Path, test_fraction: float, seed: int) -> Dataset:
    images = find_images(root)
    filed = [image for image in images if image.parent != root]
    vehicles = [composed(image.parts[len(root.parts)]) for image in filed]
    if len(set(vehicles)) < 2:
        raise InputError(
            f"{root} holds neither labels.csv nor one folder of images per vehicle. "
            "dataset.root may also name a CSV file"
        )
    if splits := sorted(name for name in set(vehicles) if name.lower() in _SPLIT_FOLDERS):
        raise InputError(
            f"{root / splits[0]} looks like a split, but each folder here must be one vehicle. "
            "To keep a split, list the images in labels.csv with a split column"
        )
    if table := min(root.glob("[!.]*.[cC][sS][vV]"), default=None):
        log.warning(
            "Each folder is taken as one vehicle. To read %s instead, name it labels.csv", table
        )
    if loose := len(images) - len(filed):
        log.warning("Skipping %d image(s) in %s that are in no vehicle's folder", loose, root)
    records = Records.from_columns([str(image) for image in filed], vehicles)
    return draw_split(records, test_fraction, seed)
