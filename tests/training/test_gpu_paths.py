"""What a GPU takes, checked as far as a CPU can."""

import math
from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.jobs import first_batch, set_up_stage
from tests.methods.test_stages import take_steps
from tests.training.ddp_probe import OUR_JOBS
from vehreid.training.compiling import WORTHWHILE_STEPS, worth_compiling
from vehreid.training.loading import sources


class Waits(TorchDispatchMode):
    """Notes each operation whose result, or its shape, the host has to wait for."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        if operation is torch.ops.aten.index.Tensor:
            if any(index is not None and index.dtype == torch.bool for index in args[1]):
                self.found.append(operation)
        elif waits & set(operation.tags):
            self.found.append(operation)
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("job", [*OUR_JOBS, "experiment=strong stage.erase=0.5"])
def test_no_step_makes_the_host_wait(job):
    stage, data = set_up_stage(*job.split())
    stage.optimizers, stage.toggled_optimizer = lambda: "dg", nullcontext
    stage.descend = lambda _, loss: loss.backward()
    loaded = next(iter(data.train_dataloader()))
    with Waits() as waits:
        loss = stage.training_step(data.on_after_batch_transfer(loaded))
        if stage.automatic_optimization:
            loss.backward()
        assert waits.found == []
        loss.item()
        assert waits.found


def test_maps_kept_on_the_device_give_the_same_batches(monkeypatch):
    expected = first_batch(set_up_stage("stage=gr_pretrain")[1])
    monkeypatch.setattr(sources, "room_for_maps", lambda device: math.inf)
    _, data = set_up_stage("stage=gr_pretrain")
    assert data.source.on_device is not None
    assert torch.equal(first_batch(data).inputs, expected.inputs)
    assert torch.equal(first_batch(data).real_views, expected.real_views)


def test_only_long_stages_on_a_gpu_are_compiled_unasked(monkeypatch):
    monkeypatch.setattr("vehreid.training.compiling.find_spec", lambda name: "triton")
    cpu, gpu = torch.device("cpu"), torch.device("cuda")
    assert worth_compiling("auto", gpu, WORTHWHILE_STEPS) and worth_compiling(True, cpu, 1)
    assert not worth_compiling("auto", gpu, WORTHWHILE_STEPS - 1)
    assert not worth_compiling("auto", cpu, WORTHWHILE_STEPS)
    assert not worth_compiling(False, gpu, WORTHWHILE_STEPS)


def test_a_compiled_adversarial_stage_learns_the_same_weights():
    graphs, results = [], []
    for compiled in (False, True):
        stage, data = set_up_stage("stage=contrastive", f"trainer.compile={compiled}")
        with torch.compiler.set_stance(force_backend=lambda g, _: graphs.append(g) or g.forward):
            take_steps(stage, data, 4)
        results.append(stage.trained_weights())
    assert graphs
    torch.testing.assert_close(*results)
