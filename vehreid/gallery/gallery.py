"""A folder of embedded images, with its own copy of the model that embedded them."""

import logging
import math
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from vehreid.data.images import ImageSource, find_images
from vehreid.data.records import Dataset
from vehreid.errors import InputError
from vehreid.files import replacing
from vehreid.gallery import approximate
from vehreid.gallery.calibration import Calibration, Rates
from vehreid.gallery.search import EFFORT, Match, Searcher
from vehreid.gallery.store import GalleryStore, Settings
from vehreid.gallery.survey import reconcile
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


class Gallery:
    """Open the gallery in `folder`. With a `model`, make one there if there is none."""

    def __init__(
        self,
        folder: PathLike,
        model: Model | PathLike | None = None,
        index_type: str | None = None,
        device: str | None = None,
    ) -> None:
        self.folder, self._device = Path(folder).expanduser().absolute(), device
        if model is None:
            self._store = GalleryStore(self.folder)
        else:
            self.model = model if isinstance(model, Model) else load(model, device)
            new = Settings(model=self.model.header.digest, width=self.model.embed([]).shape[1])
            self._store = GalleryStore(self.folder, new)
            self._keep_copy(self.model)
        if index_type is not None:
            approximate.choose_type(self._store, index_type)
        self._searcher = Searcher(self._store)

    @cached_property
    def model(self) -> Model:
        """The gallery's own copy: an export if it has one that can run, as that starts sooner."""
        files = [self.folder / "model.safetensors", self.folder / "model.onnx"]
        if self._device in (None, "cpu") and find_spec("onnxruntime"):
            files.reverse()
        if not (file := next(filter(Path.is_file, files), None)):
            raise InputError(f"{self.folder} lacks its model. `vehreid index` copies it in again.")
        model = load(file, self._device)
        self._store.require_model(model.header.digest)
        return model

    @property
    def calibration(self) -> Calibration | None:
        return self._store.settings().calibration

    def __len__(self) -> int:
        return self._store.count()

    def paths(self) -> list[str]:
        return self._store.paths()

    def add(self, images: Paths) -> Indexed:
        """Embed the new and changed ones among these files and folders. Each batch is saved."""
        paths = list(dict.fromkeys(map(_absolute, _with_folders_opened(images))))
        survey = reconcile(self._store, paths)
        added = changed = 0
        for rows, vectors, unreadable in self._embedded([entry.path for entry in survey.new]):
            for path in self._store.add([survey.new[row] for row in rows], vectors):
                added += path not in survey.changed
                changed += path in survey.changed
            survey.unreadable |= {survey.new[row].path: why for row, why in unreadable.items()}
        approximate.refresh(self._store)
        skipped = len(paths) - added - changed - survey.moved - len(survey.unreadable)
        return Indexed(added, changed, survey.moved, skipped, survey.unreadable)

    def remove(self, images: Paths = (), missing: bool = False) -> int:
        """Forget these files and folders, and with `missing` all whose files are gone."""
        paths = list(map(_absolute, as_list(images)))
        if missing:
            paths += [path for path in self.paths() if not Path(path).exists()]
        removed = self._store.remove(paths)
        approximate.refresh(self._store)
        return removed

    def search(
        self, images: Images, top: int = 10, threshold: float | None = None, effort: int = EFFORT
    ) -> list[Result]:
        """The nearest images within `threshold`, which is by default the calibrated one, if any."""
        limit = self.threshold() if threshold is None else threshold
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
            )
            for row, query in enumerate(queries)
        ]

    def calibrate(self, dataset: Dataset | PathLike, false_match_rate: float = 0.05) -> Rates:
        """Set the threshold on some held-out vehicles, and return what it reaches on others."""
        from vehreid.data.readers import DatasetConfig, read_dataset  # no search needs them
        from vehreid.gallery.held_out import calibrate_on

        if not isinstance(dataset, Dataset):
            dataset = read_dataset(DatasetConfig(name="custom", root=Path(dataset)))
        calibration, rates = calibrate_on(dataset, self.model, false_match_rate)
        self._store.change_settings(calibration=calibration)
        return rates

    def threshold(self) -> float:
        """For the gallery's present size. Infinite until it is calibrated."""
        if (calibration := self.calibration) is None:
            return math.inf
        size, largest = len(self), calibration.largest_gallery
        if size > largest:
            rate = calibration.false_match_rate
            log.warning(
                f"The calibration holds for up to {largest:,} images. With {size:,}, false matches "
                f"may reach {min(rate * size / largest, 1):.1%} of searches, not {rate:.1%}. "
                "Calibrate on more vehicles."
            )
        return calibration.threshold(size)

    def _embedded(
        self, images: Sequence[ImageSource]
    ) -> Iterator[tuple[list[int], Array, dict[int, str]]]:
        """For each batch, the readable rows, their vectors, and what is wrong with the others."""
        model = self.model
        self._store.require_model(model.header.digest)
        for pixels, rows, unreadable in batches(images, model.architecture.image_size, BATCH_SIZE):
            yield rows, model.embed_pixels(pixels) if rows else model.embed([]), unreadable

    def _keep_copy(self, model: Model) -> None:
        copy = self.folder / f"model{model.suffix}"
        with self._store.writing_files():
            if not copy.exists():
                with replacing(copy) as partial:
                    shutil.copyfile(model.path, partial)
                    # The file may have been trained over since the model was loaded.
                    self._store.require_model(type(model)(partial, "cpu").header.digest)


def _with_folders_opened(images: Images) -> list[ImageSource]:
    opened: list[ImageSource] = []
    for image in as_list(images):
        if isinstance(image, str | os.PathLike):
            path = Path(image).expanduser()
            opened += find_images(path) if path.is_dir() else [path]
        else:
            opened.append(image)
    return opened


def _absolute(path: ImageSource) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"A gallery knows its images by their paths, and {path!r:.40} is not one.")
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 (links stay as named)
