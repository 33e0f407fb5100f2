"""A column of viewpoints, in the words that people use for them."""

from vehreid.data.readers.table import Table
from vehreid.data.readers.text import BLANKS
from vehreid.viewpoints import UNKNOWN, VIEWPOINTS


def read_viewpoints(table: Table) -> list[int]:
    return table.choices("viewpoint", _viewpoint_words(), expected=VIEWPOINTS)


def _viewpoint_words() -> dict[str, int]:
    names = {"front": "front", "rear": "rear", "back": "rear"}
    for end, name in list(names.items()):
        for side in ("side", "left", "right", "left side", "right side"):
            names |= {side: "side", end + side: f"{name}_side", side + end: f"{name}_side"}
    return dict.fromkeys(BLANKS, UNKNOWN) | {
        word: VIEWPOINTS.index(name) for word, name in names.items()
    }
