"""Sweeps as real commands."""

from collections import Counter

from tests.jobs import metrics, run_command, trained
from tests.training.wandb_files import offline_runs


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
