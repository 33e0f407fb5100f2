"""A folder of embedded images, with its own copy of the model that embedded them."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from vehreid.data.images import ImageSource, decode_all, find_images
from vehreid.data.records import Dataset
from vehreid.errors import InputError
from vehreid.gallery import approximate, removal
from vehreid.gallery.calibration import CONFIDENCE, Calibration
from vehreid.gallery.disk import absolute
from vehreid.gallery.indexing import Embedded, Indexed, index
from vehreid.gallery.listing import list_files, list_in_memory
from vehreid.gallery.model_copy import keep_copy, open_copy
from vehreid.gallery.moving import Locator, record_move
from vehreid.gallery.repair import repair
from vehreid.gallery.rewriting import Repaired
from vehreid.gallery.search import EFFORT, Match, Searcher, search_as_one
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Settings
from vehreid.inference.batches import Images, as_list, batches
from vehreid.inference.model import BATCH_SIZE, Array, Model, PathLike, Trust, load
from vehreid.inference.trained_on import NOTHING

if TYPE_CHECKING:
    from vehreid.gallery.fitting import Rates
    from vehreid.gallery.linking.linked import Linked

log = logging.getLogger(__name__)

Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Result:
    query: str | None  # the path, if it was a file
    matches: list[Match]  # nearest first; none is "no match"
    threshold: float | None  # that the matches are nearer than
    error: str | None = None  # why the query could not be read
    false_match_rate: float | None = None  # the calibration's bound, at the gallery's present size
    together: list[str] = field(default_factory=list)  # the files that made one query


class Gallery:
    """Open the gallery in `folder`. With a `model`, make one there if there is none.

    `trust` is as in `vehreid.load`. The gallery never stores it.
    """

    def __init__(
        self,
        folder: PathLike,
        model: Model | PathLike | None = None,
        index_type: str | None = None,
        device: str | None = None,
        trust: Trust = (),
    ) -> None:
        self._trust = trust if isinstance(trust, str) else tuple(trust)
        self.folder, self._device = Path(absolute(folder)), device
        if model is None:
            self._store = GalleryStore(self.folder)
        else:
            self.model = (
                model if isinstance(model, Model) else load(model, device, trust=self._trust)
            )
            new = Settings(model=self.model.header.digest, width=self.model.embed([]).shape[1])
            self._store = GalleryStore(self.folder, new)
            keep_copy(self._store, self.model)
        if index_type is not None:
            approximate.choose_type(self._store, index_type)
        self._searcher = Searcher(self._store)

    @staticmethod
    def repair(folder: PathLike, device: str | None = None, trust: Trust = ()) -> Repaired:
        """Keep all that is intact in a damaged gallery, and embed again what is not."""
        return repair(Path(absolute(folder)), device, trust)

    @cached_property
    def model(self) -> Model:
        return open_copy(self.folder, self._store.model, self._device, self._trust)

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
        """Embed the new and changed ones among these files, folders and tables of files."""
        return index(self._store, list_files(as_list(images)), self._embedded)

    def add_crops(
        self,
        crops: Images,
        names: Iterable[str] | None = None,
        camera: object = None,
        track: object = None,
        time: object = None,
    ) -> Indexed:
        """Embed PIL images or arrays that have no file. A label is one for all, or one for each."""
        pixels = decode_all(as_list(crops), self.model.architecture.image_size)
        listing = list_in_memory([crop.tobytes() for crop in pixels], names, camera, track, time)
        named = dict(zip((entry.path for entry in listing.entries), pixels, strict=True))
        return index(self._store, listing, lambda new: self._embedded([named[n] for n in new]))

    def add_vectors(
        self,
        vectors: ArrayLike,
        names: Iterable[str] | None = None,
        camera: object = None,
        track: object = None,
        time: object = None,
    ) -> Indexed:
        """As `add_crops`, for embeddings that the gallery's model has made already."""
        rows = np.atleast_2d(np.asarray(vectors, np.float32))
        width, lengths = self._store.width, np.linalg.norm(rows, axis=-1)
        if rows.shape[1:] != (width,) or not np.allclose(lengths, 1, atol=0.02):
            raise InputError(
                f"The gallery takes its model's unit vectors, of {width} numbers each."
            )
        listing = list_in_memory([row.tobytes() for row in rows], names, camera, track, time)
        row_of = {entry.path: row for row, entry in enumerate(listing.entries)}

        def as_one_batch(new: list[str]) -> list[Embedded]:
            return [(list(range(len(new))), rows[[row_of[name] for name in new]], {})]

        return index(self._store, listing, as_one_batch)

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
        self,
        images: Images,
        top: int = 10,
        threshold: float | None = None,
        effort: int = EFFORT,
        *,
        camera: object = None,
        after: object = None,
        before: object = None,
        together: bool = False,
        query_camera: object = None,
    ) -> list[Result]:
        """The nearest images within `threshold`, which is by default the calibrated one, if any.

        With `together`, the images show one vehicle and give one result. That is followed by a
        result for each image that could not be read. Given the `query_camera` that took the images,
        matches are chosen and ordered after camera-wise standardising.
        """
        limit, bound = self._calibrated() if threshold is None else (threshold, None)
        if not limit >= 0:
            raise InputError(f"The threshold is a distance, and cannot be {limit}.")
        among = None
        if any(wish is not None for wish in (camera, after, before)):
            from vehreid.gallery.selection import Selection

            among = Selection.parse(camera, after, before, self._store.settings().time_kind)
        search = partial(self._searcher.search, top=top, effort=effort, among=among)
        if query_camera is not None:
            from vehreid.gallery.standardised import StandardisedSearcher

            searcher = StandardisedSearcher(self._store, str(query_camera), among)
            search = partial(searcher.search, top=top)
        queries = _with_folders_opened(images)
        files = [os.fspath(q) if isinstance(q, str | os.PathLike) else None for q in queries]

        def result(row: int, matches: list[Match], error: str | None = None) -> Result:
            near = [match for match in matches if match.distance < limit]
            return Result(files[row], near, limit if limit < math.inf else None, error, bound)

        results, held_back = dict[int, Result](), dict[int, Array]()
        for rows, vectors, unreadable in self._embedded(queries):
            results |= {row: result(row, [], why) for row, why in unreadable.items()}
            if together:
                held_back |= zip(rows, vectors, strict=True)
            else:
                results |= zip(rows, map(result, rows, search(vectors)), strict=True)
        each = [results[row] for row in sorted(results)]
        if not held_back:
            return each
        joint = result(min(held_back), search_as_one(np.stack([*held_back.values()]), search))
        used = [file for row in held_back if (file := files[row])]
        return [replace(joint, false_match_rate=None, together=used), *each]

    def link(self, min_confidence: float = 0.5, truth: PathLike | None = None) -> "Linked":
        """Group the tracks into vehicles. `truth` is a table of true ids, read only for a score."""
        from vehreid.gallery.linking.linked import link_gallery  # no search needs SciPy
        from vehreid.gallery.linking.truth import read_truth

        if truth is None:
            return link_gallery(self._store, min_confidence, {}, NOTHING)
        true_ids = read_truth(Path(truth).expanduser())
        return link_gallery(self._store, min_confidence, true_ids, self.model.header.trained_on)

    def calibrate(
        self,
        dataset: Dataset | PathLike,
        false_match_rate: float = 0.05,
        confidence: float = CONFIDENCE,
        images_per_vehicle: int = 1,
    ) -> "Rates":
        """Set the threshold on some held-out vehicles, and return what it reaches on others."""
        from vehreid.gallery.fitting import Target  # no search needs SciPy or the readers
        from vehreid.gallery.held_out import calibrate_on, open_labelled

        target = Target(false_match_rate, confidence, images_per_vehicle)
        if not isinstance(dataset, Dataset):
            dataset = open_labelled(Path(dataset))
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

    def _embedded(self, images: Sequence[ImageSource]) -> Iterator[Embedded]:
        model = self.model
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
