"""What `launch` decides and does before any other process is needed."""

import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tests.jobs import make_job, trained
from vehreid.components import Component
from vehreid.config import AbsolutePath, Config
from vehreid.errors import InputError
from vehreid.training.launch import handover, hardware, ranks, worker
from vehreid.training.launch.out_of_memory import memory_advice
from vehreid.training.launch.processes import launch


def process_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return handlers, dict(os.environ), torch.get_num_threads(), torch.backends.cudnn.benchmark


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_a_job_leaves_its_caller_as_it_was(train, monkeypatch, on_main_thread):
    run_job = worker.run_job

    def as_lightning_does_on_a_gpu(*arguments):
        os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        return run_job(*arguments)

    monkeypatch.setattr(worker, "run_job", as_lightning_does_on_a_gpu)
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    before, job = process_state(), ("stage=fnet", "stage.epochs=1", f"seed={71 + on_main_thread}")
    with ThreadPoolExecutor(1) as thread:
        folder = train(*job) if on_main_thread else thread.submit(train, *job).result()
    assert trained(folder) == ["fnet"]
    assert process_state() == before


def test_ctrl_c_reaches_the_caller_as_usual(monkeypatch):
    monkeypatch.setattr(worker, "run_job", lambda *_: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            launch(make_job())
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.fixture
def three_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(hardware, "usable_device", torch.device)


@pytest.mark.parametrize(
    ("devices", "expected"), [("[0,2]", [0, 2]), ("[2]", [2]), ("2", [0, 1]), ("auto", [0, 1, 2])]
)
def test_each_rank_gets_its_gpu(three_gpus, monkeypatch, devices, expected):
    def indices(job, count):
        return [hardware.choose_hardware(job.trainer, rank).device.index for rank in range(count)]

    processes = "vehreid.training.launch.processes"
    monkeypatch.setattr(f"{processes}.run_in_children", lambda job, count, _: indices(job, count))
    monkeypatch.setattr(f"{processes}._run_here", lambda job, *_: indices(job, 1))
    assert launch(make_job("trainer.accelerator=auto", f"trainer.devices={devices}")) == expected


@pytest.mark.parametrize(
    ("accelerator", "devices", "message"),
    [
        ("auto", "[0,3]", "GPU 3, but its GPUs are numbered 0 to 2"),
        ("auto", "4", "has 3 GPU"),
        ("cpu", "[0,1]", "GPU 1, but it has none"),
        *[("auto", bad, "different GPUs") for bad in ("[1,1]", "[]", "[-1]", "0", "two", "1.5")],
    ],
)
def test_devices_that_cannot_be_had(three_gpus, accelerator, devices, message):
    with pytest.raises(InputError, match=message):
        launch(make_job(f"trainer.accelerator={accelerator}", f"trainer.devices={devices}"))


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_full_gpu_names_settings_that_keep_the_batch(monkeypatch, error):
    def fill(*_):
        raise error

    monkeypatch.setattr(worker, "run_job", fill)
    advice = r"(?s)model.backbone.checkpointing=true.*trainer.devices.*trainer.precision=bf16"
    with pytest.raises(InputError, match=advice) as raised:
        launch(make_job("stage=psa"))
    assert "batch_size" not in str(raised.value)
    assert raised.value.__context__ is None  # whose frames would keep the GPU full


def test_settings_that_would_not_help_are_not_named():
    job = SimpleNamespace(model=SimpleNamespace(backbone=None))
    advice = str(memory_advice(RuntimeError(), job, "bf16-mixed"))
    assert "trainer.devices" in advice and "checkpointing" not in advice
    assert "precision" not in advice


class WithComponent(Config):
    loss: Component
    folder: AbsolutePath = Path("/")


def test_a_users_arguments_reach_the_ranks_unchanged(monkeypatch, tmp_path):
    monkeypatch.setattr(handover, "Job", WithComponent)
    inner = {"_target_": "mine.Miner", "_partial_": True, "schedule": {0: 4, 10: [1, 0.5]}}
    loss = {"_target_": "mine.Loss", "limit": math.inf, "name": "é", "miner": inner}
    handover.Handover(tmp_path).write_job(WithComponent(loss=loss, folder=tmp_path))
    received = handover.Handover(tmp_path).read_job()
    assert (received.loss.model_dump(), received.folder) == (loss, tmp_path)


def test_a_class_of_the_calling_script_is_refused_before_ranks_start(tmp_path):
    with pytest.raises(InputError, match="Move it into a module"):
        handover.Handover(tmp_path).write_job(WithComponent(loss={"_target_": "__main__.Loss"}))


@pytest.mark.parametrize(
    ("task", "alone"), [(["sh"], True), (["sh", "-s"], True), (["sh", "-c", "sh; true"], False)]
)
def test_a_shell_from_srun_has_no_peers_to_wait_for(monkeypatch, task, alone):
    step = {"STEP_NUM_TASKS": 2, "STEP_NUM_NODES": 1, "STEP_NODELIST": "localhost", "STEP_ID": 0}
    step |= {"JOB_ID": 7, "PROCID": 0, "LOCALID": 0, "PTY_PORT": 40000}
    with subprocess.Popen(task, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell:
        shell.stdin.write(b"echo started\n"), shell.stdout.readline()
        for name, value in (step | {"TASK_PID": shell.pid}).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        assert (ranks.external_rank(None) is None) == alone


WAITING = """
import signal, sys
from vehreid.training.launch import ranks
signal.signal(signal.SIGINT, signal.default_int_handler)
ranks.QUIET_SECONDS = 0.1
for ranks.ARRIVAL_SECONDS, place in zip([600, 0.2], "ab"):
    try:
        ranks.Rank(0, 2, 0, f"file://{sys.argv[1]}/{place}").join_others(on_gpus=False)
    except BaseException as error:
        print(repr(error), flush=True)
"""


def test_waiting_for_ranks_says_so_hears_ctrl_c_and_ends(tmp_path):
    command, pipe = [sys.executable, "-c", WAITING, tmp_path], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert any("Waiting for all 2 ranks" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            interrupted, given_up = process.communicate(timeout=60)[0].splitlines()
        finally:
            process.kill()
    assert interrupted == "KeyboardInterrupt()"
    assert "could not meet" in given_up and "GLOO_SOCKET_IFNAME" in given_up
