import numpy as np
import pytest
from PIL import Image, ImageColor

from vehreid.report.pictures import (
    FRAME,
    GAP,
    RIGHT,
    TILE,
    WRONG,
    attention_picture,
    matches_picture,
)
from vehreid.report.queries import Match, Photo, Ranking

PITCH = TILE + 2 * FRAME + GAP


@pytest.fixture
def white(tmp_path):
    Image.new("RGB", (30, 20), "white").save(tmp_path / "white.png")
    return str(tmp_path / "white.png")


def test_matches_are_framed_by_whether_they_are_right(white):
    shown = Photo(white, "van", "gate", "")
    top = [Match(shown, 1, 0.1, correct=False), Match(shown, 2, 0.2, correct=True)]
    picture = matches_picture([Ranking(shown, 1, 1, rows, None) for rows in (top, top[1:])])
    assert picture.size == (3 * PITCH - GAP, 2 * PITCH - GAP)
    frames = [picture.getpixel((column * PITCH, 0)) for column in (1, 2)]
    assert frames == [ImageColor.getrgb(WRONG), ImageColor.getrgb(RIGHT)]


def test_a_map_heats_the_corner_that_has_the_weight(white):
    top_right = np.array([[[[0, 0.5], [0, 0]]]], dtype=np.float32)
    sheet = np.asarray(attention_picture([white], top_right))
    tile = sheet[FRAME:-FRAME, PITCH + FRAME : -FRAME].astype(int)
    warmth = tile[..., 0] - tile[..., 2]
    assert warmth[0, -1] > 100
    assert max(warmth[0, 0], warmth[-1, 0], warmth[-1, -1]) <= 0
