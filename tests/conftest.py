import os

import pytest
import torch

from tests.jobs import make_job
from vehreid.training.launch.processes import launch


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test sees the user's W&B login or store, or reaches the network."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("WANDB_", "SLURM_"))]:
            patch.delenv(name)
        for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "VEHREID_CACHE"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """Run a tiny job in this process, and return its folder. Jobs share one store by default."""

    def run(*overrides):
        job = make_job(f"output_dir={tmp_path_factory.mktemp('job')}", *overrides)
        launch(job)
        return job.output_dir

    return run
