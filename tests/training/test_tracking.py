"""What reaches each logger."""

import csv
import subprocess
import sys
import time

import numpy as np
import pytest
from pytorch_lightning.callbacks import LambdaCallback, LearningRateMonitor
from pytorch_lightning.loggers import CSVLogger, TensorBoardLogger, WandbLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.jobs import VAMI_STAGES, make_job, metrics
from tests.training.tracked import (
    Recorder,
    fail_and_resume,
    fit_toy,
    log_result,
    log_stage,
    tracking,
)
from tests.training.wandb_files import in_wandb, offline_runs
from vehreid.errors import InputError
from vehreid.training.tracking.settings import LoggerConfig, parse_logger

RECORDER = "tests.training.tracked.Recorder"
STEPS = [(1, 10), (2, 20), (3, 30), (4, 40)]
EPOCHS = [(1, -1), (2, -2)]


@pytest.fixture
def calls():
    Recorder.calls.clear()
    return Recorder.calls


def recorded(calls, name):
    return [(call[2], call[1][name]) for call in calls if call[0] == "values" and name in call[1]]


def in_csv(folder, name):
    with (folder / "metrics.csv").open() as file:
        return [(int(row["step"]), float(row[name])) for row in csv.DictReader(file) if row[name]]


def in_tensorboard(folder, name):
    events = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    return [(event.step, event.value) for event in events.Scalars(name)]


def test_after_a_resume_every_logger_has_each_value_once(tmp_path, calls):
    fail_and_resume(tmp_path, "logger=[wandb,tensorboard,csv]", f"+logger.mine._target_={RECORDER}")

    a, b, final = (tmp_path / "logs" / name / "version_0" for name in ("a", "b", "final"))
    runs = offline_runs(tmp_path)
    history = [row for run in runs for row in run.history]
    for stage, folder, epochs in (("a", a, 1), ("b", b, 2)):
        assert (
            STEPS[: 2 * epochs]
            == in_csv(folder, "loss")
            == in_tensorboard(folder, "loss")
            == in_wandb(history, f"{stage}_steps/loss", f"{stage}_steps/step")
            == recorded(calls, f"{stage}_steps/loss")
        )
        assert (
            EPOCHS[:epochs]
            == in_tensorboard(folder, "epochs/loss")
            == in_wandb(history, f"{stage}/loss", f"{stage}/epoch")
            == recorded(calls, f"{stage}/loss")
        )
    assert (
        set(in_tensorboard(final, "final/mAP")) == set(recorded(calls, "final/mAP")) == {(0, 0.5)}
    )
    assert in_wandb(history, "cmc/matched", "cmc/rank") == [(1, 0.5), (2, 1)]
    assert runs[0].axes["b_steps/*"] == "b_steps/step"
    assert len({run.id for run in runs}) == 1
    assert [run.exit_code for run in runs] == [1, 0, 0]
    assert [call[1] for call in calls if call[0] == "finalised"] == ["failed", "success", "success"]


@pytest.mark.parametrize("change", [{"a": "trained"}, {"key": "another job's"}])
def test_training_afresh_starts_new_logs(tmp_path, change):
    for given in ({}, change):
        with tracking(tmp_path, "logger=[wandb,csv]", **given) as tracker:
            log_stage(tracker, "a", [1, 2])
    first, second = offline_runs(tmp_path)
    assert first.id != second.id
    assert in_wandb(second.history, "a_steps/loss", "a_steps/step") == STEPS[:2]
    for version in ("version_0", "version_1"):
        assert in_csv(tmp_path / "logs/a" / version, "loss") == STEPS[:2]


def test_a_retrained_job_gets_a_new_run(train, tmp_path):
    job = "stage=fnet", "logger=wandb", f"cache_dir={tmp_path}"
    folder = train(*job)
    train(*job, "retrain=fnet", f"output_dir={folder}")
    first, second = offline_runs(folder)
    assert first.id != second.id
    assert [row["fnet/epoch"] for row in second.history if "fnet/lr" in row] == [1, 2]


def test_a_logger_that_starts_a_new_run_gets_the_earlier_epochs(tmp_path, calls):
    own = "+logger._target_=pytorch_lightning.loggers.CSVLogger"
    fail_and_resume(tmp_path, own)
    resumed = tmp_path / "logs/lightning_logs/version_1"
    assert in_csv(resumed, "b/loss") == EPOCHS
    assert in_csv(resumed, "b_steps/loss") == STEPS[2:]


def test_a_journal_cut_short_by_a_crash_is_read(tmp_path):
    for steps in ([1], [1, 2], [2, 3]):
        with tracking(tmp_path) as tracker:
            log_stage(tracker, "a", steps)
        with (tmp_path / "logs/.journal").open("a") as journal:
            journal.write('\n[["Csv", "st')
    assert in_csv(tmp_path / "logs/a/version_0", "loss") == STEPS[:3]


def test_what_is_logged_offline_is_on_the_disk_before_the_run_ends(tmp_path):
    """So a job that is killed leaves it."""
    with tracking(tmp_path, "logger=[wandb,tensorboard,csv]") as tracker:
        log_stage(tracker, "a", [1])
        folder = tmp_path / "logs/a/version_0"
        assert in_csv(folder, "loss") == in_tensorboard(folder, "loss") == STEPS[:1]
        for _ in range(100):
            if history := offline_runs(tmp_path)[0].history:
                break
            time.sleep(0.1)
        assert in_wandb(history, "a_steps/loss", "a_steps/step") == STEPS[:1]


def test_callbacks_get_lightnings_own_loggers(tmp_path, calls):
    def draw(trainer, stage):
        weights, own, board, table = trainer.loggers
        assert [type(weights), type(own), type(board)] == [WandbLogger, Recorder, TensorBoardLogger]
        assert isinstance(table, CSVLogger)
        trainer.logger.log_image("seen", [np.zeros((4, 4, 3), np.uint8)])
        trainer.logger.experiment.summary["direct"] = 1
        board.experiment.add_scalar("direct", 2, 3)

    overrides = "logger=[wandb,tensorboard,csv]", f"+logger.mine._target_={RECORDER}"
    with tracking(tmp_path, *overrides) as tracker:
        for stage in "ab":
            fit_toy(
                tracker.loggers(stage), LearningRateMonitor(), LambdaCallback(on_train_end=draw)
            )

    (run,) = offline_runs(tmp_path)
    assert run.summary["direct"] == 1
    for stage in "ab":
        folder = tmp_path / "logs" / stage / "version_0"
        assert in_tensorboard(folder, "direct") == [(3, 2)]
        assert any(key.startswith(f"{stage}_steps/seen") for row in run.history for key in row)
        for name, values in (("mine", [10, 20]), ("lr-SGD", [0.125, 0.125])):
            assert (
                dict(enumerate(values))
                == dict(in_csv(folder, name))
                == dict(in_tensorboard(folder, name))
                == dict(in_wandb(run.history, f"{stage}_steps/{name}", f"{stage}_steps/step"))
                == dict(recorded(calls, f"{stage}_steps/{name}"))
            )


def test_a_target_replaces_the_default_logger(tmp_path, calls):
    own = f"+logger._target_={RECORDER}", "+logger.every=7"
    with tracking(tmp_path, "logger=wandb", "seed=3", *own) as tracker:
        log_result(tracker, debug=["limit_train_batches"])
    made, (_, settings), *_ = calls
    assert made == ("made", tmp_path / "logs", 7)
    assert settings["seed"] == 3
    assert "logger" not in settings
    assert recorded(calls, "final/debug") == [(0, 1)]
    assert not offline_runs(tmp_path)


def test_lightnings_own_wandb_logger_gives_each_job_a_run(tmp_path):
    own = "+logger._target_=pytorch_lightning.loggers.WandbLogger", "+logger.mode=offline"
    for job in "12":
        with tracking(tmp_path / job, *own, f"+logger.save_dir={tmp_path}"):
            pass
    assert [run.exit_code for run in offline_runs(tmp_path)] == [0, 0]


@pytest.mark.parametrize(
    "overrides, message",
    [
        ([f"+logger._target_={RECORDER}", "+logger.evry=2"], "logger.evry.*Did you mean every"),
        ([f"+logger.a._target_={RECORDER}", "+logger.a.every=x"], "logger.a.every=x"),
        (["+logger._target_=torch.nn.Identity"], "not a Lightning logger"),
        (["+logger._target_=nowhere.Logger"], "neither installed nor in"),
        (["+logger.projct=x"], "logger.projct: there is no such setting"),
        (["logger=wandb", "logger.project=a/b"], "logger.project=a/b"),
    ],
)
def test_bad_settings_are_refused_before_any_work(overrides, message):
    with pytest.raises(InputError, match=message):
        make_job(*overrides)


def test_a_missing_tensorboard_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(InputError, match=r"vehreid\[tensorboard\]"):
        make_job("logger=tensorboard")


def test_saved_settings_are_read_back():
    job = make_job("logger=[wandb,csv]", f"+logger.a._target_={RECORDER}", "+logger.a.every=2")
    assert parse_logger(job.resolved()["logger"]) == job.logger
    assert parse_logger({"name": "csv"}) == LoggerConfig(csv=True)  # as 0.2.0 saved it
    assert parse_logger(None) == LoggerConfig()


def test_a_job_that_does_not_use_wandb_does_not_import_it(tmp_path):
    script = f"""
import pathlib, sys
from tests.training.tracked import fit_toy, tracking
with tracking(pathlib.Path("{tmp_path}")) as tracker:
    fit_toy(tracker.loggers("a"))
assert "wandb" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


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
