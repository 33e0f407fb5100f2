"""Sweeps as real commands, and what the real W&B client writes offline."""

import json
from collections import Counter
from dataclasses import dataclass, field

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from tests.jobs import metrics, run_command, trained
from vehreid.errors import InputError

BLOCK, FILE_HEADER, CHUNK_HEADER = 32768, 7, 7


def records(file):
    """A .wandb file is a LevelDB log of protocol buffers."""
    data, at, message = file.read_bytes(), FILE_HEADER, b""
    while at + CHUNK_HEADER <= len(data):
        if BLOCK - at % BLOCK < CHUNK_HEADER:
            at += BLOCK - at % BLOCK
            continue
        length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        message += data[at + CHUNK_HEADER : at + CHUNK_HEADER + length]
        at += CHUNK_HEADER + length
        if kind in (1, 4):  # a whole record, or its last part
            yield Record.FromString(message)
            message = b""


@dataclass
class Run:
    id: str = ""
    name: str = ""
    group: str = ""
    exit_code: int | None = None
    config: dict = field(default_factory=dict)
    summary: dict = field(default_factory=dict)
    axes: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)


def offline_runs(folder):
    def values(items):
        return {
            item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items
        }

    runs = []
    for file in sorted(folder.glob("**/offline-run-*/*.wandb")):
        runs.append(run := Run())
        for record in records(file):
            match record.WhichOneof("record_type"):
                case "run":
                    run.id, run.name = record.run.run_id, record.run.display_name
                    run.group, run.config = record.run.run_group, values(record.run.config.update)
                case "history":
                    run.history.append(values(record.history.item))
                case "summary":
                    run.summary |= values(record.summary.update)
                case "metric":
                    run.axes[record.metric.glob_name] = record.metric.step_metric
                case "artifact":
                    run.artifacts.append(record.artifact.type)
                case "exit":
                    run.exit_code = record.exit.exit_code
    return runs


def times_trained(parent):
    return Counter(name for job in parent.iterdir() for name in trained(job))


SWEEP = "-m", "stage=adversarial", "model.attention.steps=1,2", "model.generator.dropout=0.1,0.3"
SHARED = {"fnet": 1, "gr_pretrain": 1, "attention": 2, "adversarial": 4}


def test_a_sweep_on_two_ranks_shares_stages_and_logs_a_run_for_each_job(tmp_path):
    result = run_command(tmp_path, *SWEEP, "trainer.devices=2", "logger=wandb")
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("on 2 x cpu") == 4
    assert times_trained(tmp_path / "outputs") == SHARED

    runs = {job: run for job in (tmp_path / "outputs").iterdir() for run in offline_runs(job)}
    assert len({run.id for run in runs.values()}) == len(offline_runs(tmp_path / "outputs")) == 4
    (group,) = {run.group for run in runs.values()}
    assert group
    for job, run in runs.items():
        k, n = (
            run.config["model"]["attention"]["steps"],
            run.config["model"]["generator"]["dropout"],
        )
        assert (run.name, run.exit_code) == (f"steps={k} dropout={n}", 0)
        assert run.summary["mAP"] == metrics(job)["mAP"]
        for stage in SHARED:
            assert run.axes[f"{stage}/*"] == f"{stage}/epoch"
            assert [r[f"{stage}/epoch"] for r in run.history if f"{stage}/val_mAP" in r] == [1, 2]
        assert [r["cmc/matched"] for r in run.history if "cmc/rank" in r] == metrics(job)["cmc"]
        assert not run.artifacts
    assert not list(tmp_path.glob("outputs/**/*.png"))


def test_a_parallel_sweep_trains_each_shared_stage_once(tmp_path):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    result = run_command(tmp_path, *SWEEP, *launcher, "output_dir=sweep")
    assert result.returncode == 0, result.stderr
    assert times_trained(tmp_path / "sweep") == SHARED


def test_failing_jobs_show_at_once_and_the_others_go_on(tmp_path):
    sweep = "-m", "stage=fnet", "stage.lr=-1,1e30,0.001", "retrain=fnet", "logger=wandb"
    result = run_command(tmp_path, *sweep)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    events = ["stages.fnet.lr=-1", "diverged in epoch 1", "epoch 2/2"]
    assert sorted(events, key=result.stderr.index) == events
    assert len(list(tmp_path.glob("outputs/*/metrics.json"))) == 1
    runs = offline_runs(tmp_path / "outputs") + offline_runs(tmp_path / "cache")
    assert {run.name: run.exit_code for run in runs} == {"lr=-1": 1, "lr=1e+30": 1, "lr=0.001": 0}


def test_a_sweep_retrains_a_stage_once(tmp_path, train):
    train("stage=fnet", f"cache_dir={tmp_path / 'cache'}")
    result = run_command(tmp_path, "-m", "stage=attention", "stage.epochs=1,2", "retrain=fnet")
    assert result.returncode == 0, result.stderr
    assert times_trained(tmp_path / "outputs") == {"fnet": 1, "attention": 2}


def test_pictures_and_the_model_are_logged_on_request_into_the_same_run(train):
    folder = train("logger=wandb")
    train("logger=wandb", "logger.log_images=true", "logger.log_model=true", f"output_dir={folder}")
    first, second = offline_runs(folder)
    assert first.id == second.id
    assert (first.artifacts, second.artifacts) == ([], ["model"])
    assert {key.partition(".")[0] for key in second.history[-1]} >= {"top_matches", "attention"}


def test_online_without_a_login_is_refused_rather_than_prompted_for(train):
    with pytest.raises(InputError, match="wandb login"):
        train("logger=wandb", "logger.mode=online")
