"""Jobs scored by 0.2.0, which took a query's own track and near-identical frames for matches."""

from dataclasses import replace

import numpy as np

from vehreid.data.records import Dataset, Records
from vehreid.inference.evaluation import retrieval_labels
from vehreid.scoring.labels import Truth
from vehreid.scoring.protocols import plan_trials
from vehreid.viewpoints import UNKNOWN


def warnings(test_set: Dataset, protocol: str) -> list[str]:
    """One, if some image is junk to a query only for being in its track or its burst."""

    def matches(query: Records, gallery: Records) -> int:
        by_image = "camera_free" if protocol == "camera_free" else "image_to_image"
        [trial] = plan_trials(by_image, *retrieval_labels(query, gallery))
        return sum(len(own) for own, _ in Truth(trial.query, trial.gallery).matches_and_junk())

    sides = test_set.query, test_set.gallery
    stills = (replace(r, track=np.full(len(r), ""), burst=np.full(len(r), UNKNOWN)) for r in sides)
    if matches(*sides) == matches(*stills):
        return []
    return [
        "This job's saved scores counted a query's own track or near-identical frames as matches, "
        "as vehreid 0.2.0 did. Score its model again with `vehreid evaluate`."
    ]
