"""A dataset as training sees it: one numbered row per image, with numbered labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vehreid.data.records import Dataset, Records
from vehreid.data.sampling import Rows
from vehreid.data.sightings import Sightings
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS

ATTRIBUTES = ("vehicle", "model", "type", "color")


@dataclass(frozen=True)
class ImageTable:
    """Training images come first, then validation images, then each test image once."""

    dataset: Dataset
    paths: NDArray[np.str_]
    labels: dict[str, Rows]  # attributes are known for training rows only
    classes: dict[str, int]  # of each attribute that has labels to tell apart
    views: Rows  # the viewpoints that training has labels for; labels["viewpoint"] indexes this
    train: Rows
    val: Rows
    query: Rows
    gallery: Rows

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        test = Records.join([dataset.query, dataset.gallery])
        _, first, test_rows = np.unique(test.path, return_index=True, return_inverse=True)
        records = Records.join([dataset.train, dataset.val, test[first]])
        train, val = np.split(np.arange(len(records) - len(first)), [len(dataset.train)])
        query, gallery = np.split(len(train) + len(val) + test_rows, [len(dataset.query)])

        labels, classes = {}, {}
        for name in ATTRIBUTES:
            values = getattr(dataset.train, name)
            known = np.flatnonzero(values != "")
            names, numbers = np.unique(values[known], return_inverse=True)
            if len(names) > 1:
                classes[name], labels[name] = len(names), np.full(len(records), UNKNOWN)
                labels[name][known] = numbers
        views = np.setdiff1d(dataset.train.viewpoint, [UNKNOWN])
        labelled = np.isin(records.viewpoint, views)
        labels["viewpoint"] = np.where(labelled, np.searchsorted(views, records.viewpoint), UNKNOWN)
        return cls(dataset, records.path, labels, classes, views, train, val, query, gallery)

    @cached_property
    def sightings(self) -> Sightings:
        """Of the training images."""
        return Sightings.of(self.dataset.train)

    @property
    def view_names(self) -> tuple[str, ...]:
        return tuple(VIEWPOINTS[view] for view in self.views)

    @property
    def test(self) -> Rows:
        return np.arange(len(self.train) + len(self.val), len(self.paths))

    @property
    def lacking_viewpoint(self) -> Rows:
        return np.flatnonzero(self.labels["viewpoint"][self.train] == UNKNOWN)

    def with_viewpoints(self, rows: Rows, viewpoints: Rows) -> Self:
        filled = self.labels["viewpoint"].copy()
        filled[rows] = viewpoints
        return replace(self, labels=self.labels | {"viewpoint": filled})
