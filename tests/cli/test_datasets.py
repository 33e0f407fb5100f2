import csv
import json
import os

import pytest
from typer.testing import CliRunner

from tests.cli.calling import call
from tests.jobs import metrics
from tests.trees import TREES, write_folders
from vehreid.cli import app
from vehreid.errors import InputError


def tool(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def test_check_prints_its_result_whatever_it_finds(tmp_path):
    root = TREES["veri"](tmp_path).root
    code, report = tool("check", "--dataset", "veri", "--root", root)
    assert (code, report["train"]["images"], report["gallery"]["vehicles"]) == (0, 48, 4)

    image = min((root / "image_test").iterdir())
    image.write_bytes(b"damaged")
    code, report = tool("check", "--dataset", "veri", "--root", root)
    assert code == 1
    assert any(image.name in problem["message"] for problem in report["problems"])

    code, report = tool("check", "--root", tmp_path / "absent")
    assert (code, report["train"]["images"]) == (1, 0)
    assert "does not exist" in report["problems"][0]["message"]


def test_check_shows_odd_file_names_escaped(tmp_path):
    root = write_folders(tmp_path).root
    (min(root.iterdir()) / os.fsdecode(b"caf\xe9\x1b[2J.jpg")).write_text("no image")
    code, out, _ = call("check", "--root", root)
    assert (code, "caf\\udce9\\x1b[2J.jpg: corrupt" in out) == (1, True)


def test_a_tilde_in_the_cache_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr("vehreid.data.stamps.SETTLING_SECONDS", -10)
    monkeypatch.chdir(tmp_path)
    tool("check", "--root", write_folders(tmp_path / "data").root, "--cache-dir=~/store")
    assert (tmp_path / "home/store/digests.npy").exists()


def test_evaluate_gives_the_scores_of_training(train, tmp_path):
    root = TREES["veri"](tmp_path).root
    steps = "evaluation.rerank=true", "evaluation.mirror=true"
    job = train("stage=psa", "dataset=veri", f"dataset.root={root}", *steps)
    model = job / "model.safetensors"
    _, scores = tool("evaluate", model, "--dataset", "veri", "--root", root, "--rerank", "--mirror")
    assert scores["mAP"] == pytest.approx(metrics(job)["mAP"])
    assert scores["post_processed"]["mAP"] == pytest.approx(metrics(job)["post_processed"]["mAP"])


def test_a_split_that_holds_training_images_is_refused(train, tmp_path):
    tree = TREES["folders"](tmp_path)
    model = train("stage=psa", "dataset=custom", f"dataset.root={tree.root}", "dataset.seed=3")
    model /= "model.safetensors"
    assert tool("evaluate", model, "--root", tree.root, "--seed", 3)[0] == 0
    with pytest.raises(InputError, match="was trained on"):
        tool("evaluate", model, "--root", tree.root)


def test_label_viewpoints_gives_vami_what_it_lacked(train, tmp_path):
    tree, labels = TREES["veri"](tmp_path / "veri"), tmp_path / "viewpoints.csv"
    root, given = tree.root, f"dataset.viewpoints={tree.viewpoints}"
    fnet = train("stage=fnet", "stage.epochs=15", "dataset=veri", f"dataset.root={root}", given)
    fnet /= "model.safetensors"
    _, counts = tool("label-viewpoints", fnet, labels, "--dataset", "veri", "--root", root)
    assert counts == {"model_labelled": 48, "given": 0}
    assert {row["source"] for row in csv.DictReader(labels.read_text().splitlines())} == {
        "model-labelled"
    }
    job = train(
        "stage=attention", "dataset=veri", f"dataset.root={root}", f"dataset.viewpoints={labels}"
    )
    assert list(metrics(job)["stages"]) == ["fnet", "attention"]
