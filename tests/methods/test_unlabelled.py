"""Whole jobs of experiment=unlabelled."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from safetensors.torch import load_file

from tests.jobs import make_runner, metrics, model_bits, run_command, set_up_stage, statuses
from vehreid import InputError
from vehreid.data.records import Records
from vehreid.inference.model_file import read_model
from vehreid.report.finished_job import FinishedJob

JOB = "experiment=unlabelled"


def table(folder, train, test=None):
    """The overrides for a dataset of these images. Without `test`, it has no split."""
    rows = Records.join([train, train[:0] if test is None else test])
    columns = {name: getattr(rows, name) for name in ("path", "camera", "track", "time")}
    if (rows.vehicle != "").any():
        columns["vehicle_id"] = rows.vehicle
    if test is not None:
        columns["split"] = ["train"] * len(train) + ["test"] * len(test)
    folder.mkdir(exist_ok=True)
    with (folder / "labels.csv").open("w") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return "dataset=custom", f"dataset.root={folder}", f"cache_dir={folder / 'cache'}"


@pytest.fixture(scope="module")
def labelled():
    return make_runner("stage=psa").table.dataset


def test_ids_and_test_images_have_no_effect_on_the_model(train, labelled, tmp_path):
    blank, test = labelled.without_training_ids().train, labelled.gallery
    given = train(JOB, *table(tmp_path / "given", labelled.train, test))
    empty = train(JOB, *table(tmp_path / "empty", blank, test))
    absent = train(JOB, *table(tmp_path / "absent", blank))
    unsplit = train(JOB, *table(tmp_path / "unsplit", labelled.train))
    assert model_bits(given) == model_bits(empty) == model_bits(absent) == model_bits(unsplit)
    assert metrics(given)["data"] == metrics(empty)["data"]
    assert metrics(given)["mAP"] == metrics(empty)["mAP"] > 0
    assert "mAP" not in metrics(unsplit)
    trained_on = read_model(given / "model.safetensors")[0].trained_on
    assert trained_on.files and not trained_on.with_labels.files
    assert len(FinishedJob.read(empty).open_test_set(tmp_path).gallery) == len(test)


@pytest.mark.parametrize("source", ["psa", "baseline", "unlabelled"])
def test_it_starts_from_the_backbone_of_a_trained_model(train, source):
    file = train(f"stage={source}", "model.backbone.instance_norm=true") / "model.safetensors"
    stage, _ = set_up_stage(JOB, f"stage.start_from={file}")
    assert stage.model.backbone.config.instance_norm
    assert stage.model.backbone.image_size == ((48, 32) if source == "psa" else (32, 32))
    stored = load_file(file)
    for name, value in stage.model.backbone.state_dict(prefix="backbone.").items():
        assert torch.equal(value, stored[name])


def test_a_further_loss_is_trained_on(train):
    loss = "+stage.losses.circle._target_=pytorch_metric_learning.losses.CircleLoss"
    folder = train(JOB, loss)
    assert "train_circle" in (folder / "history.csv").read_text()
    assert model_bits(folder) != model_bits(train(JOB))


@pytest.mark.parametrize(
    ("camera", "message"), [("", "needs the camera of every"), ("1", "needs two cameras")]
)
def test_it_refuses_data_with_nothing_to_learn_from(labelled, tmp_path, camera, message):
    paths = labelled.train.path
    images = Records.from_columns(paths, [""] * len(paths), camera=np.full(len(paths), camera))
    with pytest.raises(InputError, match=message):
        make_runner(JOB, *table(tmp_path, images))


class StopsOnce(Callback):
    def __init__(self, marker):
        self.marker = Path(marker)

    def on_train_batch_end(self, trainer, *_):
        if trainer.current_epoch == 1 and self.marker.exists():
            raise InputError("Stopped.")


def test_two_ranks_resume_to_the_same_bits(labelled, tmp_path, pytestconfig):
    marker = tmp_path / "stop"
    job = JOB, *table(tmp_path, labelled.train)[:2], "trainer.devices=2"
    job += f"+callbacks.stop._target_={__name__}.StopsOnce", f"+callbacks.stop.marker={marker}"

    def run(*more):
        return run_command(tmp_path, *job, *more, env={"PYTHONPATH": str(pytestconfig.rootpath)})

    marker.touch()
    assert "Stopped." in run("output_dir=resumed").stderr
    marker.unlink()
    assert run("output_dir=resumed").returncode == 0
    assert run("output_dir=unbroken", "retrain=unlabelled").returncode == 0
    assert statuses(tmp_path / "resumed") == {"unlabelled": "resumed"}
    assert statuses(tmp_path / "unbroken") == {"unlabelled": "trained"}
    assert model_bits(tmp_path / "resumed") == model_bits(tmp_path / "unbroken")


def test_a_dry_run_needs_no_test_set(train, labelled, tmp_path):
    assert (train(JOB, *table(tmp_path, labelled.train), "dry_run=true") / "plan.json").exists()
