import csv
import json
from collections import defaultdict

import numpy as np
import pytest

import vehreid
from tests.cli.calling import call
from tests.trees import TREES
from vehreid.data.records import Dataset, Records
from vehreid.inference.evaluation import EvaluationConfig, score_dataset
from vehreid.report.evaluation_files import EvaluationFiles


def by_query(file):
    rankings = defaultdict(list)
    with file.open(encoding="utf-8", newline="") as text:
        for row in csv.DictReader(text):
            rankings[row["draw"], row["query_path"]].append(row)
    return rankings


def mean_average_precision(file):
    by_draw = defaultdict(list)
    for (draw, _), own in by_query(file).items():
        if ranks := [int(row["rank"]) for row in own if row["correct"] == "1"]:
            by_draw[draw].append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return np.mean([np.mean(precisions) for precisions in by_draw.values()])


def made_up(seed, names=None):
    """Points on a small grid, so that many distances tie."""
    random = np.random.default_rng(seed)
    ids, cameras = random.integers(9, size=40), random.integers(3, size=40)
    ids[0] = 9  # a query with no match
    tracks = [f"{vehicle}-{camera}" for vehicle, camera in zip(ids, cameras, strict=True)]
    vehicles = [f"{names}{vehicle}" for vehicle in ids] if names else ids
    records = Records.from_columns(np.arange(40), vehicles, camera=cameras, track=tracks)
    points = random.integers(1, 5, size=(40, 3)).astype(np.float32)
    return Dataset("custom", records[:0], records[:0], records, records), points


@pytest.mark.parametrize("top", [1, 7, 100])
def test_rankings_equal_a_brute_force_across_blocks(tmp_path, monkeypatch, top):
    monkeypatch.setattr("vehreid.scoring.distances.MAX_BLOCK_ROWS", 16)
    data, points = made_up(top)
    EvaluationFiles(None, tmp_path / "r.csv", top).write(data, EvaluationConfig(), points, points)
    rankings, labels = by_query(tmp_path / "r.csv"), data.query
    for query, point in enumerate(points):
        correct = labels.vehicle == labels.vehicle[query]
        junk = correct & (labels.camera == labels.camera[query])
        distances = np.linalg.norm(points.astype(float) - point, axis=1)
        order = sorted(np.flatnonzero(~junk), key=lambda row: (distances[row], correct[row]))
        expected = [(n, row) for n, row in enumerate(order, 1) if n <= top or correct[row]]
        found = rankings["1", str(query)]
        assert [(int(r["rank"]), int(r["path"])) for r in found] == expected
        assert [float(r["distance"]) for r in found] == pytest.approx(
            [distances[row] for _, row in expected], abs=1e-6
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"protocol": "vehicleid"},
        {"protocol": "image_to_track"},
        {"protocol": "image_to_track", "track_pooling": "mean"},
        {"protocol": "camera_free", "query_expansion": True},
        {"rerank": True},
        {"camera_standardising": True},
    ],
)
def test_the_rankings_give_the_score_again(tmp_path, settings):
    (data, points), config = made_up(0), EvaluationConfig(bootstrap=0, **settings)
    EvaluationFiles(None, tmp_path / "r.csv", 3).write(data, config, points, points)
    scores = score_dataset(data, points, points, config)
    expected = scores.get("post_processed", scores)["mAP"]
    assert mean_average_precision(tmp_path / "r.csv") == pytest.approx(expected)
    for row in (row for own in by_query(tmp_path / "r.csv").values() for row in own):
        assert int(row["correct"]) == (row["vehicle_id"] == row["query_vehicle_id"])


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    data, points = made_up(0, names='=cmd|"\x1b,\n')
    EvaluationFiles(None, tmp_path / "r.csv", 1).write(data, EvaluationConfig(), points, points)
    assert by_query(tmp_path / "r.csv")["1", "0"][0]["query_vehicle_id"] == "'=cmd|\"\\x1b,\\n9"


def test_evaluate_writes_what_it_scored(train, tmp_path):
    root = TREES["veri"](tmp_path / "veri").root
    arrays, table = tmp_path / "e.npz", tmp_path / "r.csv"
    model = train("stage=psa") / "model.safetensors"
    options = "--mirror", "--embeddings", arrays, "--rankings", table, "--json"
    outcome = call("evaluate", model, "--dataset", "veri", "--root", root, *options)
    expected = pytest.approx(json.loads(outcome.out)["post_processed"]["mAP"])
    assert mean_average_precision(table) == expected
    saved = np.load(arrays)
    names = [f"{side}{part}" for part in ("", "_ids", "_cameras") for side in ("query", "gallery")]
    assert vehreid.evaluate(**{name: saved[name] for name in names}).mAP == expected
    embedded = vehreid.load(model, "cpu").embed(saved["query_paths"].tolist(), mirror=True)
    np.testing.assert_allclose(saved["query"], embedded, atol=0.02)


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("--rankings", "labels.csv", "exists already"),
        ("--rankings", "ranks.xlsx", "must end in .csv"),
        ("--embeddings", "vectors", "must end in .npz"),
        ("--embeddings", "labels.csv/vectors.npz", "cannot be written"),
    ],
)
def test_a_bad_output_is_refused_before_the_model_is_opened(tmp_path, option, name, message):
    (tmp_path / "labels.csv").write_text("mine")
    code, _, err = call("evaluate", tmp_path / "absent.safetensors", option, tmp_path / name)
    assert (code, message in err, (tmp_path / "labels.csv").read_text()) == (1, True, "mine")
