"""Devices and platforms. The errors are worded as PyTorch words them."""

import ctypes
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.modules.module import register_module_forward_hook

import vehreid
from tests.jobs import make_job
from vehreid import cli, devices, memory
from vehreid.errors import InputError
from vehreid.platforms import check_platform
from vehreid.training.launch.processes import launch

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nCompile with"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update"
OLD_FOR_CUDNN = "cuDNN version 91900 is not compatible with devices with SM < 7.5. Please install"
IMAGE = np.zeros((32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def model_file(train):
    return train("stage=fnet") / "model.safetensors"


def break_gpu(monkeypatch, error, card=("Tesla V100", 7, 0), counted=1):
    def fail(device):
        raise RuntimeError(error)

    properties = SimpleNamespace(name=card[0], major=card[1], minor=card[2])
    monkeypatch.setattr(devices, "_run_kernel", fail)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: counted)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)


@pytest.mark.parametrize(
    ("error", "card", "fix"),
    [
        (NO_KERNEL, ("Tesla V100", 7, 0), "cannot run the Tesla V100.*whl/cu126"),
        (OLD_FOR_CUDNN, ("GTX 1080 Ti", 6, 1), "cannot run the GTX 1080 Ti.*whl/cu126"),
        (NO_KERNEL, ("RTX 7090", 14, 0), "cannot run the RTX 7090.*a newer build"),
        (OLD_DRIVER, ("A100", 8, 0), "Update the NVIDIA driver.*whl/cu126"),
    ],
)
def test_jobs_and_tools_name_the_fix_for_a_gpu(model_file, monkeypatch, tmp_path, error, card, fix):
    break_gpu(monkeypatch, error, card)
    with pytest.raises(InputError, match=fix):
        launch(make_job("trainer.accelerator=auto", f"cache_dir={tmp_path}"))
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match=fix):
        vehreid.load(model_file)
    assert vehreid.load(model_file, "cpu").embed(IMAGE).any()


def test_a_card_without_a_working_driver_is_not_passed_over(monkeypatch, tmp_path):
    break_gpu(monkeypatch, OLD_DRIVER, counted=0)
    monkeypatch.setattr(devices, "DEVICE_FILES", tmp_path)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert devices.usable_device().type == "cpu"
    (tmp_path / "nvidia0").touch()
    with pytest.raises(InputError, match="Update the NVIDIA driver"):
        launch(make_job("trainer.accelerator=auto"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.usable_device().type == "cpu"


def test_a_device_must_compute_and_not_only_allocate():
    with pytest.raises(InputError, match="'meta' cannot be used"):
        devices.usable_device("meta")


def precisions():
    backends = torch.backends
    return backends.cudnn.conv.fp32_precision, backends.cuda.matmul.fp32_precision


def test_full_precision_overrides_the_users_choice_and_puts_it_back():
    torch.set_float32_matmul_precision("high")
    try:
        with devices.full_precision():
            assert precisions() == ("ieee", "ieee")
            assert not torch.backends.cudnn.allow_tf32
            assert not torch.backends.cuda.matmul.allow_tf32
        assert precisions() == ("tf32", "tf32")
        assert torch.backends.cudnn.allow_tf32
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_final_scores_and_exact_embeddings_use_no_tf32(train, model_file):
    def convolutions_in(action):
        seen = set()
        with register_module_forward_hook(lambda *_: seen.add(precisions()[0])):
            action()
        return seen

    assert convolutions_in(lambda: train("stage=fnet")) == {"ieee"}  # stored, so only scored
    assert convolutions_in(lambda: vehreid.load(model_file, exact=True).embed(IMAGE)) == {"ieee"}
    assert convolutions_in(lambda: vehreid.load(model_file).embed(IMAGE)) == {"tf32"}


def test_python_callers_keep_their_allocator(train, monkeypatch):
    tuned, library = [], ctypes.CDLL

    class Watched(library):
        def mallopt(self, *setting):
            tuned.append(setting)

    monkeypatch.setattr(ctypes, "CDLL", Watched)
    vehreid.load(train("stage=fnet") / "model.safetensors").embed([IMAGE] * 3)
    assert not tuned


def test_a_batch_that_is_run_in_parts_gives_the_same_embeddings(model_file, monkeypatch):
    images = np.random.default_rng(0).integers(0, 255, (7, 32, 32, 3), np.uint8)
    expected, model = vehreid.load(model_file, exact=True).embed(images), vehreid.load(model_file)
    monkeypatch.setattr(memory, "_keeping", threading.Event())
    monkeypatch.setattr(memory, "REUSED_PIXELS", 3 * np.prod(model.architecture.image_size).item())
    lengths = []
    model.network.register_forward_pre_hook(lambda _, inputs: lengths.append(len(inputs[0])))
    np.testing.assert_allclose(model.embed(images), expected, atol=1e-5)
    assert lengths == [3, 3, 1]


@pytest.fixture
def pretend_system(monkeypatch):
    check_platform.cache_clear()
    yield lambda name: monkeypatch.setattr("platform.system", lambda: name)
    check_platform.cache_clear()


def test_windows_is_told_of_wsl(pretend_system, monkeypatch, capsys):
    job = make_job()
    pretend_system("Windows")
    with pytest.raises(InputError, match="WSL 2"):
        launch(job)
    monkeypatch.setattr(sys, "argv", ["vehreid", "check", "."])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert "WSL 2" in capsys.readouterr().err


def test_macos_is_told_once_what_to_expect(pretend_system, monkeypatch):
    said = []
    monkeypatch.setattr("vehreid.platforms.log.warning", said.append)
    pretend_system("Darwin")
    check_platform(), check_platform()
    (sentence,) = said
    assert "macOS" in sentence
