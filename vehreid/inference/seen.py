"""Noticing that images meant to be unseen are ones that the model was trained on."""

import logging
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrik

from vehreid.data.digests import file_digests, looking_once
from vehreid.data.picture_hashes import EDGES, HASH_BYTES, Hashes, nearby_hashes, picture_cells
from vehreid.data.readers.published import is_published_gallery
from vehreid.data.records import Records
from vehreid.data.sightings import Sightings
from vehreid.errors import InputError
from vehreid.inference.trained_on import NOTHING, TrainedOn, pack, shortened, unpack
from vehreid.scoring.distances import Indices, spans
from vehreid.scoring.labels import encode

FALSE_ALARMS = 1e-6  # the chance that hashes alone refuse a fair set
BENCHMARK_SHARE = 0.01  # of a benchmark's test images: it may have a few on both sides of its split
_LOOKALIKE_SAMPLE = 4096  # training images
_UNNOTICED_LOOKALIKES = 0.002  # a rate that the sample may have missed
_LOOKALIKE_MARGIN = 3  # look-alikes come in runs of frames, so their rate varies much
_PROBED_AT_ONCE = 1024

log = logging.getLogger(__name__)


@looking_once()
def record_of(
    training_set: Records, cache_dir: Path, ancestors: Iterable[TrainedOn] = ()
) -> TrainedOn:
    """Hashes of every image that a model or one of its ancestors was trained on."""
    files, rows = np.unique(
        shortened(file_digests(training_set.path, cache_dir)), return_index=True
    )
    cells = picture_cells(training_set.path[rows], cache_dir)
    hashed = cells["hash"] != 0
    labelled = (training_set.vehicle != "").all()
    vehicles = training_set.vehicle if labelled else Sightings.of(training_set).track
    rate = _lookalike_rate(cells[hashed], encode(vehicles[rows[hashed]].tolist()))
    own = TrainedOn(
        files=pack(files),
        pictures=pack(cells["hash"][hashed]),
        lookalike_rate=rate,
        labelled=None if (training_set.vehicle != "").any() else NOTHING,
    )
    lineage = [own, *ancestors]
    whole, part = _joined(lineage), _joined([each.with_labels for each in lineage])
    return whole if part == whole else whole.model_copy(update={"labelled": part})


def _joined(records: list[TrainedOn]) -> TrainedOn:
    return TrainedOn(
        files=pack(np.concatenate([unpack(each.files) for each in records])),
        pictures=pack(np.concatenate([unpack(each.pictures) for each in records])),
        lookalike_rate=max(each.lookalike_rate for each in records),
    )


def require_unseen(trained_on: TrainedOn, *splits: Records, cache_dir: Path | None = None) -> None:
    """With a `cache_dir`, the images that it knows are not read."""
    if not trained_on.files:
        log.warning(
            "This model has no record of its training images. If it was trained on any of these "
            "vehicles, the result flatters it."
        )
    if seen := find_seen(trained_on, *splits, cache_dir=cache_dir):
        raise InputError(
            f"The model was trained on {len(seen):,} of the images that are held out here, or on "
            f"copies of them, such as {seen[0]}, so the result would flatter it. Leave out their "
            "vehicles or, if the split was drawn, give the seed and the fractions that training "
            "had."
        )


@looking_once()
def find_seen(trained_on: TrainedOn, *splits: Records, cache_dir: Path | None = None) -> list[str]:
    """The training images among these. None, if there are no more than chance explains."""
    paths = np.array(list(dict.fromkeys(p for split in splits for p in split.path.tolist())), str)
    excused = BENCHMARK_SHARE * len(paths) if any(map(is_published_gallery, splits)) else 0
    chance = len(paths) / 2 ** (8 * HASH_BYTES)  # that a given hash is one of these images'

    if len(files := unpack(trained_on.files)):
        same = np.isin(shortened(file_digests(paths, cache_dir)), files)
        if same.sum() > excused + _at_most(chance * len(files)):
            return paths[same].tolist()
    if len(pictures := unpack(trained_on.pictures)):
        alike = np.unique(_find(picture_cells(paths, cache_dir), pictures)[0])
        lookalikes = _LOOKALIKE_MARGIN * trained_on.lookalike_rate * len(paths)
        explained = _at_most(lookalikes + chance * len(pictures) * 2**EDGES)
        if len(alike) > excused + explained + math.ceil(_UNNOTICED_LOOKALIKES * len(paths)):
            return paths[alike].tolist()
    return []


def _lookalike_rate(cells: NDArray[np.void], vehicles: Indices) -> float:
    """How often a fair test image would be taken for a training image, if it were like these."""
    if not len(cells):
        return 0
    sample = slice(None, None, len(cells) // _LOOKALIKE_SAMPLE + 1)
    own = vehicles[sample]
    rows, found = _find(cells[sample], cells["hash"])
    confused = np.unique(rows[_of_another(found, own[rows], cells["hash"], vehicles)])
    # Vehicles that are nearly confused here warn that, among new ones, one or two will be.
    nearly = _of_another(cells["rough"][sample], own, cells["rough"], vehicles)
    return min(1, len(confused) / len(own) + min(nearly.mean(), 2 / (vehicles.max() + 1)))


def _of_another(found: Hashes, own: Indices, hashes: Hashes, owners: Indices) -> NDArray[np.bool_]:
    """Whether each of the hashes found belongs to any vehicle but its own."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    changes = np.cumsum(np.diff(owners[order], prepend=0) != 0)  # of owner, up to each place
    first, last = ordered.searchsorted(found), ordered.searchsorted(found, side="right") - 1
    return (owners[order[first]] != own) | (changes[first] != changes[last])


def _find(cells: NDArray[np.void], hashes: Hashes) -> tuple[Indices, Hashes]:
    """The rows of the pictures found among the hashes, and the hashes that they have there."""
    # Nearly every probe misses, which a table of the hashes' last bits tells quickly.
    last_bits = np.uint64(2**23 - 1)
    table = np.zeros(int(last_bits) + 1, dtype=bool)
    table[hashes & last_bits] = True
    rows, probes = [np.empty(0, dtype=np.intp)], [hashes[:0]]
    for part in spans(len(cells), _PROBED_AT_ONCE):
        nearby = nearby_hashes(cells[part])
        promising = np.flatnonzero(table.take((nearby & last_bits).view(np.int64)))
        rows.append(part.start + promising // nearby.shape[1])
        probes.append(nearby.take(promising))
    found = np.isin(np.concatenate(probes), hashes)
    return np.concatenate(rows)[found], np.concatenate(probes)[found]


def _at_most(mean: float) -> int:
    """The count that rare events with this mean exceed with a chance of `FALSE_ALARMS`."""
    return math.ceil(pdtrik(1 - FALSE_ALARMS, mean))
