"""How single queries fare: by camera, and the best and the worst with their nearest images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehreid.data.records import Dataset, Records
from vehreid.inference.evaluation import EvaluationConfig, retrieval_labels
from vehreid.report.sampling import first_of_each
from vehreid.scoring.distances import Floats, Indices
from vehreid.scoring.labels import Truth, encode, members
from vehreid.scoring.protocols import Trial, plan_trials
from vehreid.scoring.scoring import Scorer
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS

TOP = 10
FLAWLESS = 0.9995  # an average precision that is shown as 100.0


class Photo(NamedTuple):
    path: str
    vehicle: str
    camera: str
    viewpoint: str


class Match(NamedTuple):
    photo: Photo
    rank: int
    distance: float
    correct: bool


class Ranking(NamedTuple):
    query: Photo
    average_precision: float
    matches: int  # in the whole gallery
    top: list[Match]
    first_missed: Match | None  # the nearest true match beyond the top


class CameraScores(NamedTuple):
    camera: str
    queries: int
    mAP: float
    rank1: float


def photo(records: Records, row: int) -> Photo:
    view = records.viewpoint[row]
    labels = (str(column[row]) for column in (records.path, records.vehicle, records.camera))
    path, vehicle, camera = labels
    return Photo(path, vehicle, camera, "" if view == UNKNOWN else VIEWPOINTS[view])


@dataclass(frozen=True)
class Queries:
    test_set: Dataset
    query: Floats  # embeddings
    gallery: Floats
    config: EvaluationConfig

    def by_camera(self) -> list[CameraScores]:
        """Means over each camera's queries in all the protocol's draws, from best to worst."""
        cameras = self.test_set.query.camera
        if (cameras == "").all():
            return []
        trials = self._trials(self.config.protocol_for(self.test_set))
        rows, scores = map(np.concatenate, zip(*map(self._score, trials), strict=True))
        table = [
            CameraScores(
                camera=str(cameras[rows[own[0]]]),
                queries=len(np.unique(rows[own])),
                mAP=float(scores["mAP"][own].mean()),
                rank1=float((scores["first_rank"][own] == 1).mean()),
            )
            for own in members(encode(cameras[rows].tolist()) - UNKNOWN)
            if len(own)
        ]
        return sorted(table, key=lambda row: -row.mAP)

    def best_and_worst(self, count: int) -> tuple[list[Ranking], list[Ranking]]:
        """Neither list repeats a vehicle, and a flawless query is never among the worst."""
        trial = self._pictured_trial()
        rows, scores = self._score(trial)
        vehicles = self.test_set.query.vehicle[rows]

        def rankings(order: Indices) -> list[Ranking]:
            chosen = order[first_of_each(vehicles[order])[:count]]
            return [self._ranking(trial, rows[i], float(scores["mAP"][i])) for i in chosen]

        better, worse = np.array_split(np.argsort(-scores["mAP"], kind="stable"), 2)
        return rankings(better), rankings(worse[scores["mAP"][worse] < FLAWLESS][::-1])

    def evenly_spaced(self, count: int) -> list[Ranking]:
        """The same queries for every model."""
        trial = self._pictured_trial()
        rows, scores = self._score(trial)
        chosen = np.unique(np.linspace(0, len(rows) - 1, count, dtype=int)).tolist()
        return [self._ranking(trial, rows[i], float(scores["mAP"][i])) for i in chosen]

    def _pictured_trial(self) -> Trial:
        """Pictures rank images, not tracks, and use the first draw."""
        protocol = self.config.protocol_for(self.test_set)
        return self._trials("image_to_image" if protocol == "image_to_track" else protocol)[0]

    def _trials(self, protocol: str) -> list[Trial]:
        labels = retrieval_labels(self.test_set.query, self.test_set.gallery)
        return plan_trials(protocol, *labels, self.config.seed)

    def _score(self, trial: Trial) -> tuple[Indices, NDArray[np.void]]:
        """The queries that have a match, as rows of the test set, and their scores."""
        [scores] = Scorer(self.config.track_pooling).score(self.query, self.gallery, [trial]).draws
        return self._rows(trial)[0][scores["row"]], scores

    def _ranking(self, trial: Trial, row: int, average_precision: float) -> Ranking:
        query_rows, gallery_rows = self._rows(trial)
        query = trial.query[np.flatnonzero(query_rows == row)]
        [(matches, junk)] = Truth(query, trial.gallery).matches_and_junk()
        distances = np.linalg.norm(self.gallery - self.query[row], axis=1)[gallery_rows]
        correct = trial.gallery.vehicle == query.vehicle
        order = np.lexsort((correct, distances))  # as in scoring, a match loses a tie
        order = order[~np.isin(order, junk)]

        def match(place: int) -> Match:
            column = order[place]
            shown = photo(self.test_set.gallery, gallery_rows[column])
            return Match(shown, place + 1, float(distances[column]), bool(correct[column]))

        top = [match(place) for place in range(min(TOP, len(order)))]
        missed = (match(TOP + place) for place in np.flatnonzero(correct[order[TOP:]]).tolist())
        shown = photo(self.test_set.query, row)
        return Ranking(shown, average_precision, len(matches), top, next(missed, None))

    def _rows(self, trial: Trial) -> tuple[Indices, Indices]:
        if trial.query_rows is None or trial.gallery_rows is None:
            return np.arange(len(self.query)), np.arange(len(self.gallery))
        return trial.query_rows, trial.gallery_rows
