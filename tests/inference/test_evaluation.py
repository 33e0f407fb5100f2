import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from pydantic import ValidationError

from tests.scoring.reference import (
    assert_same,
    brute_force,
    clusters,
    dense_rerank,
    masks,
    squared_distances,
    standardised,
    unit,
)
from vehreid.data.records import Dataset, Records, Roads
from vehreid.errors import InputError
from vehreid.inference.evaluation import (
    EvaluationConfig,
    count_unmatched,
    require_scorable,
    score_dataset,
    score_embeddings,
    score_split,
)
from vehreid.viewpoints import VIEWPOINTS

IMAGES = 300
POINTS, IDS, CAMERAS = clusters(0, IMAGES, 25)
VIEWS = np.random.default_rng(1).integers(-1, 5, IMAGES)
TRACKS = (IDS * 3 + CAMERAS) * 2 + np.arange(IMAGES) % 2
RECORDS = Records.from_columns(
    [f"/{row}.jpg" for row in range(IMAGES)],
    IDS,
    camera=CAMERAS,
    track=TRACKS,
    viewpoint=VIEWS,
    time=IDS * 100 + CAMERAS,
)
BARE = Records.from_columns(RECORDS.path, IDS)
ROADS = Roads(("2", "0", "1"), np.array([[0, 1, 5], [1, 0, 2], [5, 2, 0.0]]))
DISTANCES = squared_distances(POINTS, POINTS)
MATCH, JUNK = masks(IDS, IDS, CAMERAS, CAMERAS)
OWN_TRACK = TRACKS[:, None] == TRACKS
ITSELF = np.eye(IMAGES, dtype=bool)


def dataset(records=RECORDS, **changes):
    return replace(Dataset("cars", BARE[:0], BARE[:0], records, records, roads=ROADS), **changes)


def result(records=RECORDS, mirrored=None, **settings):
    scores = score_dataset(dataset(records), POINTS, POINTS, EvaluationConfig(**settings), mirrored)
    return json.loads(json.dumps(scores, allow_nan=False))


def score(records=RECORDS, protocol="image_to_image", points=POINTS):
    return score_embeddings(points, points, records, records, protocol)


def map_counting(counted):
    return brute_force(DISTANCES, MATCH, JUNK | (MATCH & ~counted))["mAP"]


@pytest.mark.parametrize(
    ("records", "protocol", "junk"),
    [
        (RECORDS, "image_to_image", JUNK),
        (RECORDS, "camera_free", OWN_TRACK),
        (replace(RECORDS, track=BARE.track), "camera_free", ITSELF),
        (replace(RECORDS, camera=BARE.camera), "image_to_image", OWN_TRACK),
        (BARE, "image_to_image", ITSELF),
        (
            replace(RECORDS, camera=np.where(CAMERAS == 0, "", RECORDS.camera)),
            "image_to_image",
            OWN_TRACK | (JUNK & (CAMERAS != 0)),
        ),
    ],
)
def test_junk_is_the_same_image_track_or_known_camera(records, protocol, junk):
    assert_same(score(records, protocol), brute_force(DISTANCES, MATCH, junk))


def test_cross_view_counts_only_matches_that_share_no_face():
    faces = [set(VIEWPOINTS[view].split("_")) if view >= 0 else None for view in VIEWS]
    apart = np.array([[bool(a and b and not a & b) for b in faces] for a in faces])
    assert score().cross_view_mAP == pytest.approx(map_counting(apart))
    assert score(BARE).summary()["cross_view_mAP"] is None


def test_scores_by_pair_of_viewpoints():
    table = score().by_viewpoint_pair()
    for query, match in [(0, 4), (4, 0), (2, 2)]:
        expected = map_counting((VIEWS[:, None] == query) & (match == VIEWS))
        assert table[VIEWPOINTS[query]][VIEWPOINTS[match]] == pytest.approx(expected)
    assert score(BARE).by_viewpoint_pair() is None


@pytest.mark.parametrize("points", [POINTS, np.sign(POINTS) / 4], ids=["distinct", "tied"])
@pytest.mark.parametrize("has_cameras", [True, False])
def test_a_track_is_as_near_as_its_nearest_image(points, has_cameras):
    names, first = np.unique(TRACKS, return_index=True)
    images = squared_distances(points, points)
    nearest = np.stack([images[:, name == TRACKS].min(axis=1) for name in names], axis=1)
    junk = JUNK[:, first] if has_cameras else TRACKS[:, None] == names
    records = RECORDS if has_cameras else replace(RECORDS, camera=BARE.camera)
    expected = brute_force(nearest, MATCH[:, first], junk)
    assert_same(score(records, "image_to_track", points), expected)


def test_a_track_can_be_its_mean_embedding():
    names, first = np.unique(TRACKS, return_index=True)
    means = unit(np.array([POINTS[name == TRACKS].mean(axis=0) for name in names]))
    expected = brute_force(squared_distances(POINTS, means), MATCH[:, first], JUNK[:, first])
    scores = result(protocol="image_to_track", track_pooling="mean")
    assert scores["mAP"] == pytest.approx(expected["mAP"])


def test_images_without_a_track_stay_in_the_gallery():
    records = replace(RECORDS, track=np.where(np.arange(IMAGES) == 0, "only", ""))
    assert score(records, "image_to_track").summary() == score().summary()


def test_vehicleid_draws_one_gallery_image_per_vehicle_ten_times():
    random, draws = np.random.default_rng(0), []
    for _ in range(10):
        drawn = list({IDS[row]: row for row in random.permutation(IMAGES)[::-1]}.values())
        pairs = np.ix_(np.setdiff1d(np.arange(IMAGES), drawn), drawn)
        draws.append(brute_force(DISTANCES[pairs], MATCH[pairs], ITSELF[pairs])["cmc"][0])
    scores = result(BARE, protocol="vehicleid")
    assert (scores["gallery_size"], scores["scored_queries"]) == (25, IMAGES - 25)
    assert scores["rank1"] == pytest.approx(np.mean(draws))
    assert scores["deviation"]["rank1"] == pytest.approx(np.std(draws))
    assert result(BARE, protocol="vehicleid", seed=1)["mAP"] != scores["mAP"]


def test_intervals_resample_vehicles_not_images():
    scores = score()
    low, high = scores.intervals()["mAP"]
    assert low < scores.mAP < high
    rows = np.tile(np.arange(IMAGES), 3)
    repeated = score_embeddings(POINTS[rows], POINTS, RECORDS[rows], RECORDS, "image_to_image")
    assert repeated.intervals()["mAP"] == pytest.approx([low, high])


def test_the_result_holds_plain_and_track_scores():
    scores = result()
    assert scores.items() >= score().summary().items()
    assert scores["image_to_track"]["mAP"] == score(protocol="image_to_track").mAP
    assert (scores["protocol"], scores["distance"]) == ("image_to_image", "euclidean")
    assert len(scores["cmc"]) == 50
    assert not {"post_processed", "deviation", "image_to_track"} & result(BARE).keys()


@pytest.mark.parametrize("pooling", ["nearest", "mean"])
@pytest.mark.parametrize("protocol", ["image_to_image", "image_to_track", "vehicleid"])
def test_post_processing_leaves_the_plain_scores_alone(protocol, pooling):
    steps = ["mirror", "camera_standardising", "query_expansion", "rerank", "spatio_temporal"]
    settings = {"protocol": protocol, "track_pooling": pooling, "bootstrap": 0}
    scores = result(mirrored=(POINTS, POINTS), **dict.fromkeys(steps, True), **settings)
    assert scores.pop("post_processed")["steps"] == steps
    del scores["by_vehicle"]["post_processed"]
    assert scores == result(**settings)


@pytest.mark.parametrize("queries", [IMAGES, 100])
@pytest.mark.parametrize("first_in_gallery", [0, 100])
def test_standardising_counts_each_test_image_once(queries, first_in_gallery):
    rows, columns = slice(queries), slice(first_in_gallery, None)
    points = POINTS + np.random.default_rng(0).normal(size=(3, POINTS.shape[1]))[CAMERAS]
    data = dataset(query=RECORDS[rows], gallery=RECORDS[columns])
    config = EvaluationConfig(camera_standardising=True, bootstrap=0)

    scores = score_dataset(data, points[rows], points[columns], config)

    even = standardised(points, CAMERAS.tolist())
    distances = squared_distances(even[rows], even[columns])
    expected = brute_force(distances, MATCH[rows, columns], JUNK[rows, columns])
    assert scores["post_processed"]["mAP"] == pytest.approx(expected["mAP"], abs=1e-6)
    assert scores["post_processed"]["mAP"] > scores["mAP"] + 0.1


def test_standardising_is_left_out_of_saved_settings_unless_it_is_on():
    assert "camera_standardising" not in EvaluationConfig().model_dump()
    assert EvaluationConfig(camera_standardising=True).model_dump()["camera_standardising"]


def test_each_step_takes_effect():
    other = np.roll(POINTS, 1, axis=0)
    mirrored = result(mirrored=(other, other), mirror=True)["post_processed"]
    assert mirrored["mAP"] == score(points=other).mAP
    assert result(query_expansion=True)["post_processed"]["mAP"] != score().mAP

    reranked = result(rerank=True, rerank_k1=9, rerank_k2=4, rerank_lambda=0.5)["post_processed"]
    expected = brute_force(dense_rerank(POINTS, POINTS, 9, 4, 0.5), MATCH, JUNK)
    assert reranked["mAP"] == pytest.approx(expected["mAP"], abs=1e-4)

    gaps, places = np.abs(RECORDS.time[:, None] - RECORDS.time), (CAMERAS + 1) % 3
    penalty = gaps / gaps.max() * ROADS.distances[np.ix_(places, places)] / 5
    fused = DISTANCES / DISTANCES.max(axis=1, keepdims=True) + 0.25 * penalty
    expected = brute_force(fused, MATCH, JUNK)
    assert result(spatio_temporal=True)["post_processed"]["mAP"] == pytest.approx(expected["mAP"])


def test_queries_without_a_match_are_counted_not_scored():
    kept = (IDS != 0) & ((IDS != 1) | (CAMERAS == 0))
    expected = brute_force(DISTANCES[:, kept], MATCH[:, kept], JUNK[:, kept])
    assert_same(
        score_embeddings(POINTS, POINTS[kept], RECORDS, RECORDS[kept], "image_to_image"), expected
    )
    assert (
        count_unmatched(RECORDS, RECORDS[kept], "image_to_image") == expected["unmatched_queries"]
    )
    assert count_unmatched(RECORDS, RECORDS[:0], "image_to_image") == IMAGES


@pytest.mark.parametrize("seed", range(20))
def test_unmatched_queries_are_those_whose_every_pair_is_junk(seed):
    ids, cameras, tracks = np.random.default_rng(seed).integers([[12], [3], [3]], size=(3, 30))
    tracks = np.where(tracks, tracks + 3 * cameras, 0)
    named = {
        "camera": np.where(cameras, cameras.astype(str), ""),
        "track": np.where(tracks, tracks.astype(str), ""),
    }
    records = Records.from_columns(RECORDS.path[:30], ids, **named)
    junk = np.eye(30, dtype=bool)
    for label in (cameras, tracks):
        junk |= (label[:, None] == label) & (label > 0)
    unmatched = ~((ids[:, None] == ids) & ~junk)[:20, 10:].any(axis=1)
    assert count_unmatched(records[:20], records[10:], "image_to_image") == unmatched.sum()


ONE_CAMERA = RECORDS[CAMERAS == 0]
ONE_EACH = BARE[np.unique(IDS, return_index=True)[1]]
FUSION = {"spatio_temporal": True}


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (dataset(ONE_CAMERA), {}, "test split .* own camera"),
        (dataset(val=ONE_CAMERA), {}, "validation split .* own camera"),
        (dataset(ONE_EACH), {}, "own image"),
        (dataset(ONE_EACH, protocol="vehicleid"), {}, "no queries left"),
        (dataset(gallery=BARE[:0]), {}, "gallery is empty"),
        (dataset(query=BARE[:0]), {}, "no queries"),
        (dataset(query=BARE[IDS == 0], gallery=BARE[IDS > 0]), {}, "no query's vehicle"),
        (dataset(BARE), {"protocol": "image_to_track"}, "track labels"),
        (dataset(protocol="other"), {}, "Unknown protocol 'other'"),
        (dataset(roads=None), FUSION, "road distances"),
        (dataset(replace(RECORDS, time=BARE.time)), FUSION, "a time .* /0.jpg"),
        (dataset(replace(RECORDS, camera=BARE.camera)), FUSION, "a camera with road distances"),
    ],
)
def test_unscorable_data_is_refused_from_its_labels(data, settings, message):
    with pytest.raises(InputError, match=message):
        require_scorable(data, EvaluationConfig(**settings))


def test_validation_is_scored_by_the_chosen_protocol():
    points, ids = POINTS[CAMERAS == 0], IDS[CAMERAS == 0]
    data = dataset(val=replace(ONE_CAMERA, track=BARE.track[: len(ids)]))
    scores = score_split(data, "val", points, points, EvaluationConfig(protocol="camera_free"))
    distances = squared_distances(points, points)
    assert_same(scores, brute_force(distances, ids[:, None] == ids, np.eye(len(ids), dtype=bool)))


def test_a_jobs_defaults_are_those_of_the_command_line_and_of_python():
    settings = yaml.safe_load((Path(__file__).parents[2] / "conf/config.yaml").read_text())
    assert EvaluationConfig(**settings["evaluation"]) == EvaluationConfig()


def test_scorable_data_passes():
    require_scorable(dataset(val=BARE), EvaluationConfig(**FUSION))
    require_scorable(dataset(ONE_CAMERA), EvaluationConfig(protocol="camera_free"))


@pytest.mark.parametrize("settings", [{"protocol": "x"}, {"rerank_k1": 0}, {"rerank_lambda": 2}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        EvaluationConfig(**settings)
