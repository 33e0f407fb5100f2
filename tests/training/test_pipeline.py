"""Whole jobs: what they leave, and that their scores are true."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

import vehreid
from tests.jobs import (
    STAGES,
    first_batch,
    make_job,
    make_runner,
    metrics,
    model_bits,
    set_up_stage,
)
from tests.trees import TREES
from vehreid.errors import InputError
from vehreid.training.callbacks.retrieval import RetrievalScores
from vehreid.training.launch.processes import launch
from vehreid.training.loading import row_cache


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def brute_force_map(vectors, records):
    precisions = []
    for i, vector in enumerate(vectors.astype(float)):
        same = records.vehicle == records.vehicle[i]
        junk = same & (records.camera == records.camera[i])
        order = np.lexsort((same, np.linalg.norm(vectors - vector, axis=1)))
        hits = np.flatnonzero(same[order][~junk[order]])
        precisions.append(np.mean([(n + 1) / (rank + 1) for n, rank in enumerate(hits)]))
    return np.mean(precisions)


@pytest.fixture
def own_data(tmp_path):
    """A copy of the tiny built-in data, as a user's CSV."""
    rendered = make_runner().table.paths[0].rsplit("/", 2)[0]
    shutil.copytree(rendered, tmp_path / "data")
    return tmp_path / "data" / "labels.csv"


@pytest.mark.parametrize("name", STAGES)
def test_the_model_file_alone_reproduces_the_scores(train, name):
    folder, dataset = train(f"stage={name}"), make_runner().table.dataset
    model, scores = vehreid.load(folder / "model.safetensors", "cpu"), metrics(folder)

    test = brute_force_map(model.embed(dataset.query.path.tolist()), dataset.query)
    assert scores["mAP"] == pytest.approx(test, abs=1e-6)
    assert scores.keys() >= {"rank1", "rank5", "rank20", "mINP", "cross_view_mAP", "protocol"}
    assert (
        list(scores["stages"])[-1] == yaml.safe_load((folder / "config.yaml").read_text())["stage"]
    )
    if name in ("fnet", "psa"):  # the others score each epoch from half-precision maps
        val = brute_force_map(model.embed(dataset.val.path.tolist()), dataset.val)
        assert scores["val_mAP"] == pytest.approx(val, abs=1e-6)


def test_validation_vehicles_pick_the_epoch_and_the_job_returns_their_score(tmp_path, monkeypatch):
    score, shares = RetrievalScores._score, iter([0.01, 1, 0.01])

    def best_in_the_middle(*arguments):
        found = score(*arguments)
        return found | {"val_mAP": found["val_mAP"] * next(shares)}

    monkeypatch.setattr(RetrievalScores, "_score", best_in_the_middle)
    job = tmp_path / "job"
    overrides = "stage=fnet", "stage.epochs=3", f"cache_dir={tmp_path}", f"output_dir={job}"
    returned, rows = launch(make_job(*overrides)).val_mAP, read_csv(job / "history.csv")
    scores = [float(row["val_mAP"]) for row in rows]
    assert returned == max(scores) != scores[-1]
    assert metrics(job)["stages"]["fnet"]["epoch"] == 2
    assert metrics(job)["mAP"] == pytest.approx(float(rows[1]["test_mAP"]))


def test_without_validation_vehicles_the_last_epoch_is_kept(tmp_path):
    overrides = "stage=fnet", "stage.epochs=5", "stage.score_every=2", "synthetic.val_vehicles=0"
    assert launch(make_job(*overrides, f"output_dir={tmp_path}")) == (tmp_path, None)
    rows = read_csv(tmp_path / "history.csv")
    assert [row["epoch"] for row in rows if row["test_mAP"]] == ["2", "4", "5"]
    assert metrics(tmp_path)["mAP"] == pytest.approx(float(rows[-1]["test_mAP"]))


@pytest.mark.parametrize("stage", ["contrastive", "psa"])
@pytest.mark.parametrize("tree", TREES)
def test_both_methods_train_on_every_format(train, tmp_path, tree, stage):
    config = TREES[tree](tmp_path)
    given = config.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
    folder = train(
        f"stage={stage}", f"dataset={config.name}", *(f"dataset.{k}={v}" for k, v in given.items())
    )
    scores = metrics(folder)
    assert scores["scored_queries"] > 0
    assert scores["protocol"] == ("vehicleid" if tree == "vehicleid" else "image_to_image")
    assert ("attention" in scores["stages"]) == (stage != "psa" and tree != "vehicleid")


def test_missing_viewpoints_are_model_labelled(train, own_data):
    rows = read_csv(own_data)
    write_csv(
        own_data, [row | {"viewpoint": row["viewpoint"] * (i % 2)} for i, row in enumerate(rows)]
    )
    folder = train("stage=adversarial", "dataset=custom", f"dataset.root={own_data}")

    labels = read_csv(folder / "viewpoints.csv")
    guessed = [row for row in labels if row["source"] == "model-labelled"]
    predicted = vehreid.load(folder / "model.safetensors").viewpoints([r["path"] for r in guessed])
    assert len(guessed) == len(labels) // 2
    assert [row["viewpoint"] for row in guessed] == predicted


def test_with_no_viewpoints_vami_says_where_to_get_them(train, own_data):
    write_csv(own_data, [row | {"viewpoint": ""} for row in read_csv(own_data)])
    with pytest.raises(InputError, match="csyizhou"):
        train("dataset=custom", f"dataset.root={own_data}")
    assert (
        metrics(train("stage=psa", "dataset=custom", f"dataset.root={own_data}"))["cross_view_mAP"]
        is None
    )


@pytest.mark.parametrize("room", [True, False])
def test_a_corrupt_image_is_named_before_training(train, own_data, tmp_path, monkeypatch, room):
    monkeypatch.setattr(row_cache, "SPARE_BYTES", 0 if room else 2**70)
    name = read_csv(own_data)[-1]["path"]
    (own_data.parent / name).write_bytes(b"not an image")
    with pytest.raises(InputError, match=name):
        train("dataset=custom", f"dataset.root={own_data}", f"cache_dir={tmp_path / 'cache'}")
    assert not list(tmp_path.glob("cache/stages/*/*.ckpt"))


def test_an_epoch_passes_over_a_small_dataset_until_it_is_long_enough():
    _, data = set_up_stage("stage=fnet", "stage.min_batches=10")  # a pass is 4 batches
    rows = [plan["rows"] for plan in data.plans(0)]
    assert len(rows) == len(data.train_dataloader()) == 12
    assert set(np.bincount(np.concatenate(rows))) == {3}


def test_cached_maps_are_those_of_the_image_or_of_its_mirror():
    stage, data = set_up_stage("stage=gr_pretrain")
    plan, batch = next(data.plans(0)), first_batch(data)

    def conv4(row, mirrored):
        image = Image.open(data.table.paths[row]).resize((32, 32), Image.Resampling.BILINEAR)
        pixels = np.array(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else image)
        return stage.model.fnet.conv4(torch.tensor(pixels).permute(2, 0, 1)[None] / 255)[0]

    own = torch.stack(list(map(conv4, plan["rows"], plan["mirrored"])))
    views = torch.cat(list(map(conv4, plan["view_rows"][3], plan["views_mirrored"][3])))
    assert 0 < plan["mirrored"].mean() < 1
    torch.testing.assert_close(batch.inputs, own, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(batch.real_views[3], views, atol=1e-3, rtol=1e-3)
    assert (data.vehicles[plan["view_rows"]] == data.vehicles[plan["rows"], None]).all()
    assert not np.array_equal(plan["view_rows"], next(data.plans(1))["view_rows"])


def test_with_no_room_for_caches_the_same_batches_are_streamed(train, tmp_path, monkeypatch):
    cached = first_batch(set_up_stage("stage=gr_pretrain")[1])
    monkeypatch.setattr(row_cache, "SPARE_BYTES", 2**70)
    streamed = first_batch(set_up_stage("stage=gr_pretrain", f"cache_dir={tmp_path}")[1])
    torch.testing.assert_close(streamed.real_views, cached.real_views, atol=1e-3, rtol=1e-3)
    assert len(metrics(train(f"cache_dir={tmp_path}"))["stages"]) == 5
    assert not list(tmp_path.glob("arrays/*.bin"))


def test_the_seed_changes_the_weights_and_leaves_the_data_alone(train):
    jobs = train("stage=fnet"), train("stage=fnet", "seed=1"), train("stage=fnet", "dataset.seed=1")
    tests = [json.loads((job / "by_vehicle.json").read_text())["test_set"] for job in jobs]
    assert tests[0] == tests[1] != tests[2]
    assert model_bits(jobs[0]) != model_bits(jobs[1])


def test_a_folder_with_other_results_is_refused(train, tmp_path):
    folder = train("stage=fnet")
    before = {file.name: file.read_bytes() for file in folder.glob("*.*")}
    for other in ("seed=1", "evaluation.rerank=true"):
        with pytest.raises(InputError, match="different job"):
            train("stage=fnet", other, f"output_dir={folder}")
    assert {file.name: file.read_bytes() for file in folder.glob("*.*")} == before

    (tmp_path / "config.yaml").write_text("the user's own")
    with pytest.raises(InputError, match="different job"):
        train("stage=fnet", f"output_dir={tmp_path}")
