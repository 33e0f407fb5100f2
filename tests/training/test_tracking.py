"""What reaches each logger."""

import pytest

from tests.jobs import VAMI_STAGES, metrics
from tests.training.wandb_files import offline_runs
from vehreid.errors import InputError


def test_pictures_and_the_model_are_logged_on_request_into_the_same_run(train):
    folder = train("logger=wandb")
    train("logger=wandb", "logger.log_images=true", "logger.log_model=true", f"output_dir={folder}")
    first, second = offline_runs(folder)
    assert first.id == second.id
    for stage in VAMI_STAGES:
        assert first.axes[f"{stage}/*"] == f"{stage}/epoch"
        assert [r[f"{stage}/epoch"] for r in first.history if f"{stage}/val_mAP" in r] == [1, 2]
    assert [r["cmc/matched"] for r in first.history if "cmc/rank" in r] == metrics(folder)["cmc"]
    assert (first.artifacts, second.artifacts) == ([], ["model"])
    assert {key.partition(".")[0] for key in second.history[-1]} >= {"top_matches", "attention"}


def test_online_without_a_login_is_refused_rather_than_prompted_for(train):
    with pytest.raises(InputError, match="wandb login"):
        train("logger=wandb", "logger.mode=online")
