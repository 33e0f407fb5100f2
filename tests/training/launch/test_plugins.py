"""The manual's examples for Hydra's plugins. SLURM's commands are stand-ins."""

import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.jobs import RUN, metrics, run_command, statuses, with_defaults

MANUAL = Path(__file__).parents[3] / "docs/scaling.md"
COMMANDS = {
    "sbatch": 'cp "$1" script.sh && mv script.sh queued.sh && echo Submitted batch job 7',
    "srun": """while [[ $1 == --* ]]; do [[ $1 == --unbuffered ]] || shift; shift; done
        touch $$.task; exec "$@" """,
    "scontrol": 'echo "$@" >> scontrol.log',
    "sacct": "echo 'JobID|State|NodeList'; echo '7|RUNNING|localhost'",
    "scancel": "true",
}
ALLOCATION = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "1", "SLURM_STEP_NUM_TASKS": "1"}


def documented(plugin):
    """The settings of Hydra itself in the example that uses this plugin."""
    lines = MANUAL.read_text().replace("\\\n", " ").splitlines()
    (line,) = (line for line in lines if line.startswith("python") and plugin in line)
    return [word for word in shlex.split(line) if word.startswith("hydra")]


def ranks_of(task):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"\nPPid:\t{task}\n" in (process / "status").read_text()
            if is_child and b"launch.worker" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


class Cluster:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        (folder / "bin").mkdir()
        for name, body in COMMANDS.items():
            (folder / "bin" / name).write_text(f"#!/bin/bash\n{body}\n")
            (folder / "bin" / name).chmod(0o755)
        self.environment = os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}"}

    def start(self, command, variables, **options):
        options |= {"cwd": self.folder, "env": self.environment | variables, "text": True}
        self.started.append(subprocess.Popen(command, start_new_session=True, **options))
        return self.started[-1]

    def submit(self, *overrides):
        job = "-m", "stage=fnet", f"cache_dir={self.folder}/cache", *documented("submitit_slurm")
        sweep = self.start([*RUN, *with_defaults([*job, *overrides])], {})
        while not (self.folder / "queued.sh").exists():
            assert sweep.poll() is None
            time.sleep(0.1)
        return sweep

    def allocate(self):
        return self.start(["bash", "queued.sh"], ALLOCATION, stderr=subprocess.PIPE)

    def processes(self):
        """The task, and then its ranks."""
        tasks = [int(file.stem) for file in self.folder.glob("*.task")]
        return [process for task in tasks for process in (task, *ranks_of(task))]

    def preempt_in_training(self, ranks=0):
        """SLURM signals every process of the job. Training must go on until the second signal."""
        allocation = self.allocate()
        while len(starting := self.processes()[1:]) < ranks and allocation.poll() is None:
            time.sleep(0.05)
        for process in starting:  # before they can have set up any handler
            os.kill(process, signal.SIGTERM)
        for number, epochs in [(signal.SIGTERM, 1), (signal.SIGUSR2, 3)]:
            for _ in range(epochs):
                assert any("  epoch " in line for line in allocation.stderr), "The job has ended"
            for process in (processes := self.processes()):
                os.kill(process, number)
        allocation.communicate(timeout=120)
        assert (self.folder / "scontrol.log").read_text() == "requeue 7\n"
        return processes


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    for process in cluster.started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def test_a_preempted_job_is_requeued_and_resumes(cluster, tmp_path):
    sweep = cluster.submit("stage.epochs=20")
    script = (tmp_path / "queued.sh").read_text()
    assert re.search("--cpus-per-task=.*--gpus-per-node=.*--signal=USR2", script, re.DOTALL)
    cluster.preempt_in_training()
    cluster.allocate().communicate(timeout=300)
    assert sweep.wait(60) == 0
    (folder,) = (tmp_path / "outputs").iterdir()
    assert statuses(folder) == {"fnet": "resumed"}


def test_a_preempted_job_on_two_devices_is_requeued_and_leaves_no_rank(cluster):
    cluster.submit("stage.epochs=1000", "trainer.devices=2")
    processes = cluster.preempt_in_training(ranks=2)
    assert len(processes) == 3
    assert not [process for process in processes if Path(f"/proc/{process}/cwd").exists()]


def test_optuna_picks_the_trial_with_the_best_validation_score(tmp_path):
    trials = "stage.lr=interval(0.0001,0.03)", "hydra.sweeper.n_trials=3"
    result = run_command(tmp_path, "-m", "stage=fnet", *documented("optuna"), *trials)
    assert result.returncode == 0, result.stderr
    scores = [metrics(job)["val_mAP"] for job in (tmp_path / "outputs").iterdir()]
    (summary,) = tmp_path.glob("cache/sweeps/*/optimization_results.yaml")
    assert len(scores) == 3
    assert yaml.safe_load(summary.read_text())["best_value"] == pytest.approx(max(scores))
