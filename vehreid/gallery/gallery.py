"""A folder of embedded images, with its own copy of the model that embedded them."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vehreid.data.images import ImageSource, find_images
from vehreid.data.records import Dataset
from vehreid.errors import InputError
from vehreid.gallery import approximate, removal
from vehreid.gallery.calibration import CONFIDENCE, Calibration, Rates, Target
from vehreid.gallery.disk import absolute
from vehreid.gallery.listing import list_entries
from vehreid.gallery.model_copy import keep_copy, open_copy
from vehreid.gallery.moving import Locator, record_move
from vehreid.gallery.repair import repair
from vehreid.gallery.rewriting import Repaired
from vehreid.gallery.search import EFFORT, Match, Searcher
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.survey import reconcile
from vehreid.gallery.tables import Settings
from vehreid.inference.batches import Images, as_list, batches
from vehreid.inference.model import BATCH_SIZE, Array, Model, PathLike, load

log = logging.getLogger(__name__)

Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Indexed:
    added: int
    changed: int  # files whose contents are not what they were
    moved: int  # known contents, gone from their old path
    skipped: int  # in the gallery already, under this name or another
    unreadable: dict[str, str]  # each path, with its message


@dataclass(frozen=True)
class Result:
    query: str | None  # the path, if it was a file
    matches: list[Match]  # nearest first; none is "no match"
    threshold: float | None  # that the matches are nearer than
    error: str | None = None  # why the query could not be read
    false_match_rate: float | None = None  # the calibration's bound, at the gallery's present size


class Gallery:
    """Open the gallery in `folder`. With a `model`, make one there if there is none."""

    def __init__(
        self,
        folder: PathLike,
        model: Model | PathLike | None = None,
        index_type: str | None = None,
        device: str | None = None,
    ) -> None:
        self.folder, self._device = Path(absolute(folder)), device
        if model is None:
            self._store = GalleryStore(self.folder)
        else:
            self.model = model if isinstance(model, Model) else load(model, device)
            new = Settings(model=self.model.header.digest, width=self.model.embed([]).shape[1])
            self._store = GalleryStore(self.folder, new)
            keep_copy(self._store, self.model, load)
        if index_type is not None:
            approximate.choose_type(self._store, index_type)
        self._searcher = Searcher(self._store)

    @staticmethod
    def repair(folder: PathLike, device: str | None = None) -> Repaired:
        """Keep all that is intact in a damaged gallery, and embed again what is not."""
        return repair(Path(absolute(folder)), device, load)

    @cached_property
    def model(self) -> Model:
        return open_copy(self.folder, self._store.model, self._device, load)

    @property
    def calibration(self) -> Calibration | None:
        return self._store.settings().calibration

    def __len__(self) -> int:
        return self._store.count()

    def paths(self) -> list[str]:
        """One for each image, even if it has copies."""
        locator = Locator(self._store.settings().home, self.folder)
        return [locator.best(names).path for names in self._store.images()]

    def add(self, images: Paths) -> Indexed:
        """Embed the new and changed ones among these files and folders. Each batch is saved."""
        entries = list_entries(as_list(images))
        record_move(self._store)
        survey, added = reconcile(self._store, entries), set[str]()
        for rows, vectors, unreadable in self._embedded([entry.path for entry in survey.new]):
            added.update(self._store.add([survey.new[row] for row in rows], vectors))
            for row, why in unreadable.items():
                survey.note_unreadable(survey.new[row], why)
        self._store.rename([copy for copies in survey.copies.values() for copy in copies])
        approximate.refresh(self._store)
        changed = survey.changed - survey.unreadable.keys()
        counts = len(added - changed), len(changed), survey.moved
        skipped = len(entries) - sum(counts) - len(survey.unreadable)
        return Indexed(*counts, skipped, survey.unreadable)

    def remove(self, images: Paths = (), missing: bool = False, force: bool = False) -> int:
        """Forget these files and folders, and with `missing` all whose files have been deleted.

        Files whose whole folder is gone may be on a disk that is not mounted. They are kept, and
        named in an error, unless `force` is given.
        """
        record_move(self._store)
        removed = removal.remove_named(self._store, as_list(images))
        deleted, kept = removal.remove_missing(self._store, force) if missing else (0, None)
        approximate.refresh(self._store)
        if kept:
            raise removal.out_of_reach(removed + deleted, kept)
        return removed + deleted

    def search(
        self, images: Images, top: int = 10, threshold: float | None = None, effort: int = EFFORT
    ) -> list[Result]:
        """The nearest images within `threshold`, which is by default the calibrated one, if any."""
        limit, bound = self._calibrated() if threshold is None else (threshold, None)
        if not limit >= 0:
            raise InputError(f"The threshold is a distance, and cannot be {limit}.")
        queries = _with_folders_opened(images)
        found: dict[int, list[Match]] = {}
        errors: dict[int, str] = {}
        for rows, vectors, unreadable in self._embedded(queries):
            found |= dict(zip(rows, self._searcher.search(vectors, top, effort), strict=True))
            errors |= unreadable
        return [
            Result(
                query=os.fspath(query) if isinstance(query, str | os.PathLike) else None,
                matches=[match for match in found.get(row, []) if match.distance < limit],
                threshold=limit if limit < math.inf else None,
                error=errors.get(row),
                false_match_rate=bound,
            )
            for row, query in enumerate(queries)
        ]

    def calibrate(
        self,
        dataset: Dataset | PathLike,
        false_match_rate: float = 0.05,
        confidence: float = CONFIDENCE,
        images_per_vehicle: int = 1,
    ) -> Rates:
        """Set the threshold on some held-out vehicles, and return what it reaches on others."""
        from vehreid.data.readers import DatasetConfig, read_dataset  # no search needs them
        from vehreid.gallery.held_out import calibrate_on

        target = Target(false_match_rate, confidence, images_per_vehicle)
        if not isinstance(dataset, Dataset):
            dataset = read_dataset(DatasetConfig(name="custom", root=Path(dataset)))
        calibration, rates = calibrate_on(dataset, self.model, target, len(self))
        self._store.change_settings(calibration=calibration)
        return rates

    def threshold(self) -> float:
        """For the gallery's present size. Infinite until it is calibrated."""
        return self._calibrated()[0]

    def _calibrated(self) -> tuple[float, float | None]:
        """The threshold, and the false-match rate that it vouches for."""
        settings = self._store.settings()
        if (calibration := settings.calibration) is None:
            return math.inf, None
        size, bound = settings.count, calibration.bound(settings.count)
        if bound is None:
            log.warning(
                "This gallery's threshold is from vehreid 0.2 or earlier, and meets its "
                "false-match rate only on average. `vehreid calibrate` makes the rate a bound."
            )
        elif size > calibration.largest_gallery:
            log.warning(
                f"The calibration holds for up to {calibration.largest_gallery:,} images. With "
                f"{size:,}, false matches may reach {bound:.1%} of searches, not "
                f"{calibration.false_match_rate:.1%}. Calibrate on more vehicles."
            )
        return calibration.threshold(size), bound

    def _embedded(
        self, images: Sequence[ImageSource]
    ) -> Iterator[tuple[list[int], Array, dict[int, str]]]:
        """For each batch, the readable rows, their vectors, and what is wrong with the others."""
        model = self.model
        self._store.require_model(model.header.digest)
        for pixels, rows, unreadable in batches(images, model.architecture.image_size, BATCH_SIZE):
            yield rows, model.embed_pixels(pixels) if rows else model.embed([]), unreadable


def _with_folders_opened(images: Images) -> list[ImageSource]:
    opened: list[ImageSource] = []
    for image in as_list(images):
        if isinstance(image, str | os.PathLike):
            path = Path(image).expanduser()
            opened += find_images(path) if path.is_dir() else [path]
        else:
            opened.append(image)
    return opened
