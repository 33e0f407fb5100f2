"""The orientations that come with the public keypoint labels for VeRi-776."""

from pathlib import Path

from vehreid.data.readers.text import line_error, read_fields
from vehreid.data.records import Dataset
from vehreid.viewpoints import VIEWPOINTS

KEYPOINT_FILES = ("keypoint_train.txt", "keypoint_test.txt")

_ONE_SIDE = ("side", "front_side", "rear_side")
_CODE_ORDER = ("front", "rear", *_ONE_SIDE, *_ONE_SIDE)  # the left side, then the right


def read_keypoints(file: Path, dataset: Dataset) -> dict[str, int]:
    viewpoints = {str(code): VIEWPOINTS.index(name) for code, name in enumerate(_CODE_ORDER)}
    labels = {}
    for number, (path, *_, code) in read_fields(file, "image orientation"):
        if code not in viewpoints:
            raise line_error(file, number, f"the orientation must be 0 to 7, not {code!r}")
        labels[path.rpartition("/")[2]] = viewpoints[code]
    return labels
