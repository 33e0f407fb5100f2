"""The labels that a model finds most doubtful. They are its opinion, and change nothing."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vehreid.data.records import Dataset, Records
from vehreid.inference.compact import embed_compactly
from vehreid.inference.evaluation import retrieval_labels
from vehreid.inference.model import Model
from vehreid.scoring.doubts import Fit
from vehreid.scoring.standardising import CameraStatistics

SIDES = {"training": ["train"], "held_out": ["val", "query", "gallery"]}
OTHERS_SHOWN = 2


@dataclass(frozen=True)
class Doubt:
    path: str
    split: str
    vehicle_id: str
    own_similarity: float | None  # to the id's other sightings, if it has any
    own_paths: list[str]  # of a few of those, the most typical first
    suggested_id: str  # if the label is wrong: the other id that has the most similar image
    suggested_similarity: float
    suggested_path: str


def doubtful_labels(dataset: Dataset, model: Model, top: int) -> dict[str, list[Doubt]]:
    """The most doubtful ids of "training" and of "held_out", each by the image that fits it worst.

    A model fits its training images better, wrong labels included, so one list would bury those.
    """
    return {side: _doubts(*_labelled(dataset, SIDES[side]), model, top) for side in SIDES}


def _doubts(records: Records, splits: NDArray[np.str_], model: Model, top: int) -> list[Doubt]:
    vectors, readable = embed_compactly(model, records.path.tolist())
    records, splits = records[readable], splits[readable]
    if len(set(records.vehicle.tolist())) < 2:
        return []
    statistics = CameraStatistics.of(vectors, records.camera)
    # Only centred: to even out principal axes would give the faintest as much say as the first.
    centring = replace(statistics, deviations=np.ones_like(statistics.deviations))
    centring.apply(vectors, records.camera, out=vectors)
    labels, _ = retrieval_labels(records, records[:0])
    fit = Fit.of(vectors, labels)

    def described(row: int) -> Doubt:
        is_other = (labels.vehicle == labels.vehicle[row]) & (fit.sighting != fit.sighting[row])
        others, rival = np.flatnonzero(is_other), fit.rival[row]
        return Doubt(
            path=str(records.path[row]),
            split=str(splits[row]),
            vehicle_id=str(records.vehicle[row]),
            own_similarity=float(fit.own[row]) if len(others) else None,
            own_paths=records.path[others[np.argsort(-fit.own[others])[:OTHERS_SHOWN]]].tolist(),
            suggested_id=str(records.vehicle[rival]),
            suggested_similarity=float(fit.to_rival[row]),
            suggested_path=str(records.path[rival]),
        )

    order = np.argsort(-fit.doubt(), kind="stable")
    first_of_each_id = np.sort(np.unique(labels.vehicle[order], return_index=True)[1])
    return list(map(described, order[first_of_each_id[:top]]))


def _labelled(dataset: Dataset, names: list[str]) -> tuple[Records, NDArray[np.str_]]:
    """Each photo that has an id, once, with the name of its split."""
    tables = [getattr(dataset, name) for name in names]
    records, splits = Records.join(tables), np.repeat(names, list(map(len, tables)))
    rows = np.sort(np.unique(records.photos(), return_index=True)[1])
    rows = rows[records.vehicle[rows] != ""]
    return records[rows], splits[rows]
