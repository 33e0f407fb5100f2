"""The real W&B client against a stand-in server on loopback."""

import os
import re
import shlex
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import wandb
import yaml

from tests.jobs import TINY, metrics
from tests.training.tracked import fail_and_resume, log_result, log_stage, rows, tracking
from tests.training.wandb_files import in_wandb, offline_runs
from tests.training.wandb_server import serving
from vehreid.errors import InputError
from vehreid.training.job import Sweep
from vehreid.training.launch import signals
from vehreid.training.tracking import wandb_run

WANDB = "logger=wandb"


@pytest.fixture
def server(monkeypatch):
    wandb.teardown()  # the client reads the environment once
    with serving() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        wandb.teardown()


@pytest.fixture(params=["refuses", "never answers"])
def no_network(request, server, monkeypatch):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if request.param == "never answers":
            port.listen()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{port.getsockname()[1]}")
        monkeypatch.setattr(wandb_run, "CONNECT_SECONDS", 0.2)
        yield


def command(folder, *arguments):
    subprocess.run([sys.executable, "-m", "wandb", *arguments], cwd=folder, check=True, timeout=300)


def sweep_of(folder, **swept):
    return Sweep(group="group", swept=swept, folder=folder, shares_gpus=False)


def assert_refused(message, folder, *overrides):
    with pytest.raises(InputError, match=message), tracking(folder, WANDB, *overrides):
        pass


def assert_whole(server):
    (run,) = server.runs.values()
    assert in_wandb(run.history, "a/loss", "a/epoch") == [(1, -1)]
    assert in_wandb(run.history, "b/loss", "b/epoch") == [(1, -1), (2, -2)]
    assert in_wandb(run.history, "b_steps/loss", "b_steps/step") == [
        (n, 10 * n) for n in (1, 2, 3, 4)
    ]
    assert in_wandb(run.history, "cmc/matched", "cmc/rank") == [(1, 0.5), (2, 1)]
    assert (run.summary["mAP"], run.exit_code) == (0.5, 0)
    assert "error" not in run.summary


def test_a_resumed_run_has_each_value_once_and_no_old_error(server, tmp_path):
    fail_and_resume(tmp_path, WANDB)
    assert_whole(server)


def test_offline_parts_upload_as_one_whole_run(server, tmp_path):
    fail_and_resume(tmp_path, WANDB, "logger.mode=offline")
    assert not server.runs
    command(tmp_path, "sync", "--yes", "wandb")
    assert_whole(server)


def test_epochs_that_never_reached_the_server_are_sent_again(server, tmp_path):
    for epochs in (2, 3):
        with tracking(tmp_path, WANDB) as tracker:
            tracker.log_epochs("a", rows(epochs))
        (run,) = server.runs.values()
        if epochs == 2:
            run.summary = run.history[0]
            del run.history[1:]
    assert [row["a/epoch"] for row in run.history] == [1, 2, 3]


def test_a_job_that_ran_offline_gets_a_whole_run_online(server, tmp_path):
    for mode in ("offline", "online"):
        with tracking(tmp_path, WANDB, f"logger.mode={mode}") as tracker:
            tracker.log_epochs("a", rows(2))
    (offline,), ((name, online),) = offline_runs(tmp_path), server.runs.items()
    assert name != offline.id
    assert [row["a/epoch"] for row in online.history] == [1, 2]


def test_an_abrupt_exit_fails_the_run(server, tmp_path, monkeypatch):
    monkeypatch.setattr(signals, "_exiting", threading.RLock())
    with tracking(tmp_path, WANDB) as tracker:
        log_stage(tracker, "a", [1])
        signals.prepare_to_exit("Rank 1 failed")
        (run,) = server.runs.values()
        assert (run.summary["error"], run.exit_code, len(run.history)) == ("Rank 1 failed", 1, 1)


def test_finishing_gives_up_on_a_server_that_has_gone(server, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(wandb_run.log, "warning", lambda *parts: warnings.append(parts))
    monkeypatch.setattr(wandb_run, "FINISH_SECONDS", 0.3)
    with tracking(tmp_path, WANDB) as tracker:
        server.status = 503
        log_stage(tracker, "a", [1, 2])
    ((_, advice),) = warnings
    server.status = 200
    command(tmp_path, *shlex.split(advice)[1:])
    (run,) = server.runs.values()
    assert in_wandb(run.history, "a_steps/loss", "a_steps/step") == [(1, 10), (2, 20)]


def test_logged_in_with_no_network_is_offline(no_network, tmp_path):
    with tracking(tmp_path, WANDB):
        assert wandb.run.offline
    assert_refused("cannot be reached", tmp_path, "logger.mode=online")


def test_a_key_that_is_refused_is_an_error(server, tmp_path):
    server.status = 401
    assert_refused("W&B did not start", tmp_path)


def test_online_without_a_login_is_refused_rather_than_prompted_for(server, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    assert_refused("wandb login", tmp_path, "logger.mode=online")


def test_the_environment_comes_after_the_settings_and_before_the_defaults(
    server, tmp_path, monkeypatch
):
    given = {"PROJECT": "p", "ENTITY": "e", "NAME": "n", "RUN_GROUP": "g", "TAGS": "s,t"}
    for name, value in (given | {"RUN_ID": "i", "JOB_TYPE": "j"}).items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    with tracking(tmp_path / "1", WANDB) as tracker:
        log_result(tracker, debug=["fast_dev_run"])
    with tracking(tmp_path / "2", WANDB, "logger.project=q", sweep=sweep_of(tmp_path, k="2")):
        pass

    keys = "project", "entity", "displayName", "groupName", "jobType", "tags"
    first, second = ([run.fields[key] for key in keys] for run in server.runs.values())
    assert first == ["p", "e", "n", "g", "j", ["s", "t", "debug"]]
    assert second == ["q", "e", "n k=2", "g", "j", ["s", "t"]]
    assert next(iter(server.runs)) == "i"


@pytest.mark.parametrize("mode, offline", [("offline", 1), ("dryrun", 1), ("disabled", 0)])
def test_wandb_mode_is_followed_unless_overridden(server, tmp_path, monkeypatch, mode, offline):
    monkeypatch.setenv("WANDB_MODE", mode)
    for setting in ("auto", "online", "auto"):
        with tracking(tmp_path, WANDB, f"logger.mode={setting}") as tracker:
            log_stage(tracker, "a", [1, 2])
            log_result(tracker)
    (run,) = server.runs.values()
    assert (run.fields["project"], len(offline_runs(tmp_path))) == ("vehreid", 2 * offline)


def test_long_names_are_cut_and_stay_apart(server, tmp_path):
    for last in "12":
        with tracking(tmp_path / last, WANDB, sweep=sweep_of(tmp_path, root="x" * 300, k=last)):
            pass
    first, second = (run.fields["displayName"] for run in server.runs.values())
    assert first != second
    assert first.startswith("root=xxx") and len(first) == len(second) == 64


def test_a_run_that_the_caller_started_is_used_and_left_open(server, tmp_path):
    with wandb.init(project="theirs", dir=tmp_path) as theirs:
        with tracking(tmp_path, WANDB) as tracker:
            log_result(tracker)
        theirs.summary["afterwards"] = 1
    (run,) = server.runs.values()
    assert (run.summary["mAP"], run.summary["afterwards"]) == (0.5, 1)


def test_the_documented_agent_sweep(server, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tracking.md").read_text()
    sweep = yaml.safe_load(re.search(r"```yaml\n(# sweep.yaml.*?)```", page, re.DOTALL)[1])
    tiny = [override for override in TINY if not override.startswith("logger")]
    sweep["command"] = [part for part in sweep["command"] if not part.startswith("size=")] + tiny
    chosen = {key: {"value": 0.00002} for key in sweep["parameters"]}
    server.sweep = yaml.safe_dump(sweep)
    server.trials = [
        {"type": "run", "run_id": "trial", "args": chosen, "program": sweep["program"]}
    ]

    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    command(tmp_path, "agent", "--count", "1", "team/project/sweep")

    (folder,), run = (tmp_path / "outputs").iterdir(), server.runs["trial"]
    assert [run.fields[key] for key in ("entity", "project", "sweep")] == [
        "team",
        "project",
        "sweep",
    ]
    goal = sweep["metric"]["name"]
    assert run.summary[goal] == run.history[-1][goal] == metrics(folder)[goal] > 0
    assert run.config["stage.lr"] == 0.00002
    assert "lr: 2.0e-05" in (folder / "config.yaml").read_text()
    assert (len(server.runs), run.exit_code) == (1, 0)
