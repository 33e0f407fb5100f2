"""Scores apart for the model lines that the training split lacks."""

from dataclasses import replace

import numpy as np
import pytest

from tests.scoring.reference import clusters
from vehreid.data.records import Dataset, Records
from vehreid.inference.evaluation import EvaluationConfig, score_dataset
from vehreid.report.tables import print_scores

POINTS, IDS, CAMERAS = clusters(0, 300, 25)
LINES = np.array(["a", "b", "new", "newer", ""])[IDS % 5]
TEST = Records.from_columns([f"/{n}.jpg" for n in range(300)], IDS, camera=CAMERAS, model=LINES)


def scored(trained_lines, queries=slice(None), **settings):
    names = [f"t{n}" for n in range(len(trained_lines))]
    train = Records.from_columns(names, names, model=trained_lines)
    dataset = replace(Dataset("cars", train, train[:0], TEST, TEST), query=TEST[queries])
    return score_dataset(dataset, POINTS[queries], POINTS, EvaluationConfig(**settings))


@pytest.mark.parametrize("protocol", ["image_to_image", "camera_free", "vehicleid"])
@pytest.mark.parametrize(("name", "lines"), [("seen", ["a", "b"]), ("unseen", ["new", "newer"])])
def test_each_part_scores_as_its_queries_do_alone_against_the_whole_gallery(protocol, name, lines):
    part = scored(["a", "b", "c"], protocol=protocol)["model_lines"][name]
    alone = scored([], np.isin(LINES, lines), protocol=protocol)
    for score in ("mAP", "rank1", "mINP", "scored_queries"):
        assert part[score] == pytest.approx(alone[score])
    assert part["intervals"]["mAP"] == pytest.approx(alone["intervals"]["mAP"])


@pytest.mark.parametrize("trained_lines", [[], [""], ["a", ""], ["a", "b", "new", "newer"]])
def test_there_are_none_unless_some_line_is_surely_unseen(trained_lines):
    assert "model_lines" not in scored(trained_lines)


def test_every_line_may_be_unseen():
    assert list(scored(["c"])["model_lines"]) == ["unseen"]


def test_the_table_shows_them(capsys):
    scores = scored(["a", "b"])
    print_scores(scores)
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "unseen model" in line)
    assert row.split()[3] == f"{100 * scores['model_lines']['unseen']['mAP']:.1f}"
