"""Jobs side by side, on a machine that pretends to have two GPUs."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import torch

from tests.jobs import make_job, run_command
from vehreid.training.job import Sweep
from vehreid.training.launch import children
from vehreid.training.launch.claims import claim_gpus
from vehreid.training.launch.processes import launch

REPORT = """
import json, os, sys
visible = os.environ["CUDA_VISIBLE_DEVICES"]
json.dump([visible, None], open(sys.argv[-4] + "/outcome.json", "w"))
"""
# Python runs this first in each process of the sweep. A rank ends once the other job's has begun.
SITE = f"""
import os, sys, time
if any("popen_loky" in word for word in sys.orig_argv):
    import torch
    torch.cuda.device_count = lambda: 2
if "vehreid.training.launch.worker" in sys.orig_argv:
    open(f"held/{{os.environ['CUDA_VISIBLE_DEVICES']}}-{{os.getpid()}}", "w").close()
    deadline = time.monotonic() + 120
    while len(os.listdir("held")) < 2:
        time.sleep(0.05) if time.monotonic() < deadline else os._exit(3)
    exec({REPORT!r})
    os._exit(0)
"""


def test_a_joblib_sweep_runs_its_jobs_at_once_on_a_gpu_each(tmp_path):
    (tmp_path / "held").mkdir()
    (tmp_path / "sitecustomize.py").write_text(SITE)
    imports = os.pathsep.join([str(tmp_path), *sys.path])
    result = run_command(
        tmp_path,
        *("-m", "seed=0,1", "trainer.accelerator=auto"),
        *("hydra/launcher=joblib", "hydra.launcher.n_jobs=2"),
        env={"CUDA_VISIBLE_DEVICES": "4,7", "PYTHONPATH": imports},
    )
    assert result.returncode == 0, result.stderr
    assert sorted(file.name.partition("-")[0] for file in tmp_path.glob("held/*")) == ["4", "7"]


def test_a_job_waits_for_the_gpus_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(children, "WORKER", (sys.executable, "-c", REPORT))
    sweep = Sweep(group="", swept={}, folder=tmp_path, shares_gpus=True)

    def job(devices):
        chosen = "trainer.accelerator=auto", f"trainer.devices={devices}", f"cache_dir={tmp_path}"
        return make_job(*chosen).model_copy(update={"sweep": sweep})

    with ThreadPoolExecutor(1) as thread:
        for devices in ("2", "[0]"):
            with claim_gpus(["4"], 1, tmp_path):
                assert launch(job("auto")).folder == Path("7")
                waiting = thread.submit(launch, job(devices))
                assert not wait([waiting], 1).done
            assert sorted(str(waiting.result().folder).split(",")) == ["4", "7"]
