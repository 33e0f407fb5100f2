"""CUDA's rules on tensors that only pretend to be on a GPU, and fp16's loss scaling on a CPU."""

from contextlib import nullcontext

import pytest
import torch
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.plugins import MixedPrecision
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from tests.jobs import set_up_stage
from tests.training.ddp_probe import OUR_JOBS
from tests.training.test_controls import Gradients, fit

GPU = torch.device("cuda:1")  # not the default one


@pytest.mark.skipif(torch.__version__ < "2.10", reason="its fake CUDA tensors need a driver")
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=["fp16", "bf16"])
@pytest.mark.parametrize(
    "job",
    [
        *OUR_JOBS,
        "experiment=strong stage.erase=0.5",
        "ablation=no_attention",
        "stage=baseline model.pooling=gem",
    ],
)
def test_every_step_keeps_to_its_device_under_autocast(job, half, monkeypatch):
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    stage, data = set_up_stage(*job.split())
    loaded = next(iter(data.train_dataloader())), next(iter(data.val_dataloader()))
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True, allow_non_fake_inputs=True)
    stage.optimizers, stage.toggled_optimizer = lambda: "dg", nullcontext
    losses = []
    stage.descend = lambda _, loss: losses.append(loss)

    with mode, torch.no_grad():  # the backward pass would need a driver
        stage.means.to(GPU)
        for module in stage.modules():  # what `to` would move
            for held in (module._parameters, module._buffers):
                held.update(
                    {k: mode.from_tensor(v).to(GPU) for k, v in held.items() if v is not None}
                )
        moved = ({k: mode.from_tensor(v).to(GPU) for k, v in each.items()} for each in loaded)
        training, scored = map(data.on_after_batch_transfer, moved)
        with torch.autocast("cuda", half):
            assert (torch.ones(2, 2, device=GPU) @ torch.ones(2, 2, device=GPU)).dtype == half
            losses.append(stage.training_step(training))
            results = stage.eval().validation_step(scored)
    for found in (*losses, results["embedding"]):
        assert (found.device, found.dtype) == (GPU, torch.float32)


def fp16(scale):
    """Lightning's plugin, which a Trainer would swap for bf16 on a CPU."""
    return MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=scale))


@pytest.mark.parametrize("limit", [None, 0.5])
def test_two_optimisers_step_on_unscaled_gradients_in_fp16(limit, tmp_path):
    job = "stage=contrastive", "stage.lr=1e-12", "model.generator.dropout=0"
    exact, scaled = Gradients(), Gradients()
    logged = {"log_every_n_steps": 2, "gradient_clip_val": limit}
    expected = fit(job, 2, exact, logger=CSVLogger(tmp_path), **logged).trainer.logged_metrics
    found = fit(
        job, 2, scaled, plugin=fp16(64.0), logger=CSVLogger(tmp_path), **logged
    ).trainer.logged_metrics

    assert len(scaled.steps) == 4
    for wanted, applied in zip(exact.steps, scaled.steps, strict=True):
        assert (applied - wanted).norm() < 0.15 * wanted.norm()
    for name in ("grad_norm_0", "grad_norm_1"):
        assert found[name].item() == pytest.approx(expected[name].item(), rel=0.05)


def test_an_overflow_in_fp16_skips_both_steps_and_lowers_the_scale():
    before = dict(set_up_stage("stage=contrastive")[0].named_parameters())
    plugin = fp16(2.0**60)
    after = dict(fit(["stage=contrastive"], 1, plugin=plugin).named_parameters())
    assert plugin.scaler.get_scale() == 2.0**58
    torch.testing.assert_close(after, before, atol=0, rtol=0)
