"""Real GPUs against the CPU. The tests marked `cuda` run wherever there is one."""

import numpy as np
import pytest
import torch

import vehreid
from experiments import gpu_check
from experiments.bench import timing
from tests.inference.tiny import KINDS, blotches, reference, write_tiny
from tests.jobs import metrics, statuses


def test_the_check_runs_on_cpu_ranks(capsys, monkeypatch):
    monkeypatch.setattr(timing, "WINDOW_SECONDS", 0)
    assert gpu_check.main(["stage=baseline", "--cpu", "2"]) == 0
    printed = capsys.readouterr().out
    assert (printed.count("yes"), printed.count("images/s")) == (3, 1)


def test_the_check_notices_a_wrong_result(tmp_path, monkeypatch):
    def halved_in_16_bits(self, batch):
        return step(self, batch) / (2 if torch.is_autocast_enabled("cpu") else 1)

    from vehreid.methods.vami.stages.gr_pretrain import GrPretrainStage

    step = GrPretrainStage.training_step
    monkeypatch.setattr(GrPretrainStage, "training_step", halved_in_16_bits)
    found = gpu_check.compare("stage=contrastive", "cpu", 1, "bf16-mixed", 3, tmp_path)
    assert [each.stage for each in found if not each.agrees] == ["gr_pretrain"]


@pytest.mark.cuda
@pytest.mark.parametrize("job", gpu_check.JOBS)
def test_every_stage_agrees_with_the_cpu(job, tmp_path):
    count = torch.cuda.device_count()
    for devices, precision in {(1, "32-true"), (1, "16-mixed"), (count, "32-true")}:
        found = gpu_check.compare(job, "cuda", devices, precision, count, tmp_path)
        assert [each for each in found if not each.agrees] == []


@pytest.mark.cuda
@pytest.mark.parametrize("kind", KINDS)
def test_exact_embeddings_are_the_cpus(kind, tmp_path):
    expected = reference(write_tiny(tmp_path / "model.safetensors", kind), range(5))
    model = vehreid.load(tmp_path / "model.safetensors", "cuda", exact=True)
    np.testing.assert_allclose(model.embed(list(map(blotches, range(5)))), expected, atol=1e-4)


@pytest.mark.cuda
def test_a_job_on_all_gpus_is_stored_and_scored_as_on_the_cpu(train):
    job = "trainer.accelerator=cuda", "trainer.precision=bf16-mixed", "seed=11"
    on_gpus, on_cpu = train(*job), train(*job, "trainer.accelerator=cpu")
    assert set(statuses(on_cpu).values()) == {"reused"}
    assert metrics(on_gpus)["mAP"] == pytest.approx(metrics(on_cpu)["mAP"], abs=2e-3)
