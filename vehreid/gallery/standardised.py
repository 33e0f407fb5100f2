"""Searching after camera-wise standardising, for a query whose camera is known."""

from functools import partial

import numpy as np

from vehreid.data.readers.spellings import camera_key
from vehreid.errors import InputError
from vehreid.gallery.contents import Contents
from vehreid.gallery.entries import as_given
from vehreid.gallery.search import Match
from vehreid.gallery.selection import Selection, Selector
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Tables, Vectors
from vehreid.scoring.distances import Indices
from vehreid.scoring.standardising import CameraStatistics


class StandardisedSearcher:
    """Only the order is new. Distances stay the plain ones, for which thresholds are set."""

    def __init__(self, store: GalleryStore, query_camera: str, among: Selection | None) -> None:
        self._store, self._camera = store, camera_key(query_camera)
        self._contents = contents = store.read(partial(Contents.of, store.folder))
        if self._camera not in contents.cameras:
            raise InputError(
                f"The gallery has no image from camera {query_camera!r}, so it cannot tell what "
                "that camera's images have in common. Index some of them first."
            )
        if among:
            Selector(store).ids(among)  # which names an unknown camera
        self._rows = np.flatnonzero([not among or entry in among for entry in contents.entries])
        self._statistics = CameraStatistics.of(contents.vectors, contents.cameras)
        self._statistics.apply(contents.vectors, contents.cameras, out=contents.vectors)

    def search(self, queries: Vectors, top: int) -> list[list[Match]]:
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}.")
        standardised = self._statistics.apply(queries, [self._camera] * len(queries))
        similarities = (standardised @ self._contents.vectors.T)[:, self._rows]
        rankings = (self._rows[np.argsort(-own, kind="stable")] for own in similarities)
        return [self._matches(*each, top) for each in zip(queries, rankings, strict=True)]

    def _matches(self, query: Vectors, ranking: Indices, top: int) -> list[Match]:
        row_of: dict[int, int] = {}  # an image with several names is one match
        for row in ranking:
            row_of.setdefault(self._contents.ids[row], row)
            if len(row_of) == top:
                break
        stored, vectors = self._store.read(partial(Tables.fetch, ids=list(row_of)))
        distances = np.linalg.norm(vectors - query.astype(np.float64), axis=1).tolist()
        distance_of, kind = (
            dict(zip(stored, distances, strict=True)),
            self._contents.settings.time_kind,
        )
        found = ((self._contents.entries[row], image) for image, row in row_of.items())
        return [
            Match(e.path, distance_of[image], e.camera, e.track, as_given(e.time, kind))
            for e, image in found
            if image in distance_of  # or else it has just been removed
        ]
