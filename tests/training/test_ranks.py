"""Several real processes, over gloo."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from tests.jobs import RUN, make_runner, metrics, run_command, statuses
from tests.training.ddp_probe import JOBS, probe
from vehreid.errors import InputError
from vehreid.training.launch.claims import claim_gpus
from vehreid.training.launch.ranks import Rank, external_rank


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def alone(train):
    train(), train("experiment=multi_view")  # so that all start from the same stored stages
    assert len(make_runner().table.test) == 47  # a prime, which no number of ranks divides
    return probe()


@pytest.fixture(scope="module", params=[2, 3])
def ranks(request, alone, tmp_path_factory):
    folder, count = tmp_path_factory.mktemp("ranks"), request.param
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.training.ddp_probe", folder],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"NUMBER": str(number), "OF": str(count), "OMP_NUM_THREADS": "1"},
        )
        for number in range(count)
    ]
    try:
        assert [process.wait(300) for process in processes] == [0] * count
    finally:
        for process in processes:
            process.kill()
    return [torch.load(folder / f"{number}.pt") for number in range(count)]


@pytest.mark.parametrize("name", JOBS)
def test_synchronised_batch_norms_give_the_gradients_and_statistics_of_one_process(
    alone, ranks, name
):
    # By norm, since rounding can move a max-pool's gradient from one pixel to its twin.
    for rank in ranks:
        for key, expected in alone["synchronised"][name].items():
            error = (rank["synchronised"][name][key] - expected).float().norm()
            assert error <= 0.03 * expected.float().norm() + 2e-4, key


@pytest.mark.parametrize("name", JOBS)
def test_one_step_gives_the_gradients_of_one_process(alone, ranks, name):
    assert alone["gradients"][name]
    for rank in ranks:
        torch.testing.assert_close(
            rank["gradients"][name], alone["gradients"][name], atol=2e-5, rtol=1e-3
        )


@pytest.mark.parametrize("name", JOBS)
def test_ranks_end_with_equal_weights_and_buffers(ranks, name):
    for rank in ranks[1:]:
        torch.testing.assert_close(rank["weights"][name], ranks[0]["weights"][name], atol=0, rtol=0)


def test_one_model_scores_the_same_on_any_number_of_ranks(alone, ranks):
    assert alone["scores"].keys() >= {"val_mAP", "test_mAP", "test_cross_view_mAP"}
    for rank in ranks:
        assert rank["scores"] == pytest.approx(alone["scores"], abs=1e-9)


def test_two_torchrun_nodes_finish_a_job(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]

    def node(number):
        launcher = [*torchrun, f"--node-rank={number}", "-m", "vehreid.run"]
        return run_command(tmp_path, "stage=adversarial", launcher=launcher)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(node, range(2))
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert "on 2 x cpu" in first.stderr
    (folder,) = (tmp_path / "outputs").iterdir()
    assert set(statuses(folder).values()) == {"trained"}


@pytest.mark.parametrize("launcher", ["own", "torchrun"])
def test_a_failure_on_one_rank_stops_all_with_its_cause(tmp_path, launcher):
    (tmp_path / "file").touch()
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "vehreid.run"]
    job = "stage=fnet", "trainer.devices=2", "output_dir=file/job"  # only rank 0 writes there
    result = run_command(tmp_path, *job, launcher=RUN if launcher == "own" else torchrun)
    assert result.returncode == 1
    assert f"Not a directory: '{tmp_path / 'file'}" in result.stderr
    assert launcher == "torchrun" or "Traceback" not in result.stderr


def test_two_srun_tasks_finish_a_job(tmp_path):
    step = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "1"}
    step |= {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"}
    step |= {"SLURM_STEP_NODELIST": "localhost", "MASTER_PORT": str(free_port())}

    def task(number):
        own = {"SLURM_PROCID": str(number), "SLURM_LOCALID": str(number)}
        return run_command(tmp_path, "stage=fnet", "output_dir=job", env=step | own)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(task, range(2))
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert "on 2 x cpu" in first.stderr
    assert metrics(tmp_path / "job")["scored_queries"] == 47


def test_a_batch_script_without_srun_starts_its_own_ranks(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_PROCID", "0")
    assert external_rank(devices=4) is None


def test_devices_must_agree_with_the_launcher(monkeypatch):
    for name, value in {"RANK": 5, "LOCAL_RANK": 1, "WORLD_SIZE": 8, "LOCAL_WORLD_SIZE": 4}.items():
        monkeypatch.setenv(name, str(value))
    assert external_rank(None) == external_rank(4) == Rank(5, 8, 1)
    with pytest.raises(InputError, match="started 4"):
        external_rank(2)


def test_parallel_jobs_never_share_a_gpu(tmp_path):
    gpus, claims = ["4", "5", "6"], []

    def late_job():
        with claim_gpus(gpus, 2, tmp_path) as claimed:
            claims.append(claimed)

    with claim_gpus(gpus, 1, tmp_path) as first:
        with claim_gpus(gpus, 1, tmp_path) as second:
            waiting = threading.Thread(target=late_job)
            waiting.start()
            waiting.join(1)
            assert (first, second, claims) == (["4"], ["5"], [])
        waiting.join()
    assert sorted(claims[0]) == ["5", "6"]
