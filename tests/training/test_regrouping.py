"""A stage that reads no identities, and says for itself which images belong together."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch

import vehreid
from tests.jobs import make_runner, metrics
from vehreid.methods.baseline.network import BaselineModel
from vehreid.report.finished_job import FinishedJob
from vehreid.report.runs import read_runs

STAGE = "stage=baseline", f"+stage._target_={__name__}.ByRemainder"


class ByRemainder(vehreid.Stage):
    reads_identities = False

    def build(self, architecture, classes):
        assert "vehicle" not in classes
        self.model = BaselineModel(architecture)

    def regroup(self, over_training_set):
        assert not self.model.training
        rows = over_training_set(lambda batch: {"rows": batch.rows})["rows"]
        assert len(rows) == len(self.sightings.camera)
        return rows % (7 + self.current_epoch)

    def training_step(self, batch):
        groups = batch.labels["vehicle"]
        assert self.model.training
        assert torch.equal(groups, batch.rows % (7 + self.current_epoch))
        assert groups.unique(return_counts=True)[1].tolist() == [4] * 6
        return vehreid.triplet_loss(self.model(batch.inputs), groups, 0.3)


@pytest.fixture(scope="module")
def no_ids(tmp_path_factory):
    train, file = make_runner().table.dataset.train, tmp_path_factory.mktemp("data") / "labels.csv"
    with file.open("w") as text:
        csv.writer(text).writerows([("path", "camera"), *np.stack([train.path, train.camera], 1)])
    return "dataset=custom", f"dataset.root={file}"


def test_batches_follow_the_groups_and_no_test_set_is_needed(train, no_ids):
    folder: Path = train(*STAGE, *no_ids, "logger=wandb")
    assert "mAP" not in metrics(folder)
    assert metrics(folder)["stages"]["baseline"]["epoch"] == 2
    assert vehreid.load(folder / "model.safetensors").header.trained_on.files
    for read in (read_runs, FinishedJob.read):
        with pytest.raises(vehreid.InputError, match=r"^The job in \S+ had no test set"):
            read(folder)


def test_a_stage_that_reads_identities_says_that_there_are_none(no_ids):
    with pytest.raises(vehreid.InputError, match="stage=psa learns from the column vehicle_id"):
        make_runner("stage=psa", *no_ids)
