"""Lightning's own controls: the Trainer's arguments, callbacks, and what is logged."""

import csv

import pytest
import torch
from pytorch_lightning import Callback

from tests.jobs import history, make_runner, metrics, model_bits, set_up_stage, statuses
from tests.training.test_gpu_paths import Waits
from tests.training.test_own_parts import key_of, own
from vehreid.errors import InputError
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.training.fit import Controls, stage_callbacks
from vehreid.training.trainer import make_trainer

LIGHTNING = "pytorch_lightning.callbacks"


def fit(overrides, batches, *callbacks, precision="32-true", plugin=None, **arguments):
    stage, data = set_up_stage(*overrides, "stage.epochs=1")
    controls = Controls(EvaluationConfig(), precision, arguments, callbacks)
    arguments |= {"limit_train_batches": batches, "limit_val_batches": 0}
    every = stage_callbacks(data, controls)[0]
    trainer = make_trainer(stage, data.device, precision, every, **arguments)
    trainer.strategy.precision_plugin = plugin or trainer.precision_plugin
    trainer.fit(stage, datamodule=data)
    return stage


class Gradients(Callback):
    """Those that each optimiser step is about to apply."""

    def __init__(self):
        self.steps = []

    def on_train_start(self, trainer, stage):
        for optimizer in trainer.optimizers:
            optimizer.register_step_post_hook(self.note)

    def note(self, optimizer, *_):
        weights = (each for group in optimizer.param_groups for each in group["params"])
        self.steps.append(torch.cat([w.grad.flatten() for w in weights if w.grad is not None]))


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("stage", ["psa", "contrastive"])
def test_each_optimisers_gradients_are_clipped(stage, precision):
    free, by_norm, by_value = Gradients(), Gradients(), Gradients()
    job, limit = (
        [f"stage={stage}", "stage.lr=1e-12"],
        {"precision": precision, "gradient_clip_val": 1e-3},
    )
    fit(job, 1, free, precision=precision)
    fit(job, 1, by_norm, **limit)
    fit(job, 1, by_value, **limit, gradient_clip_algorithm="value")
    assert len(free.steps) == (1 if stage == "psa" else 2)
    for whole, scaled, cut in zip(free.steps, by_norm.steps, by_value.steps, strict=True):
        torch.testing.assert_close(scaled, whole * 1e-3 / whole.norm(), rtol=1e-3, atol=1e-9)
        torch.testing.assert_close(cut, whole.clamp(-1e-3, 1e-3), rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("stage", ["gr_pretrain", "contrastive"])
def test_accumulation_applies_the_mean_of_its_batches_gradients(stage):
    apart, together, job = Gradients(), Gradients(), [f"stage={stage}", "stage.lr=1e-12"]
    fit(job, 4, apart)
    fit(job, 4, together, accumulate_grad_batches=3)
    sides = len(apart.steps) // 4
    assert len(together.steps) == 2 * sides  # three batches, and the epoch's last
    for side in range(sides):
        each = apart.steps[side::sides]
        torch.testing.assert_close(together.steps[side], sum(each[:3]) / 3, rtol=1e-3, atol=1e-5)
        torch.testing.assert_close(together.steps[sides + side], each[3] / 3, rtol=1e-3, atol=1e-5)


def test_losses_rates_norms_and_ds_accuracy_are_logged_every_few_steps(train):
    gradients = Gradients()
    folder = train("stage=adversarial", "stage.epochs=1", "+trainer.log_every_n_steps=2")
    fit(["stage=adversarial"], 4, gradients)
    with next(folder.glob("logs/adversarial/*/metrics.csv")).open() as file:
        rows = [row for row in csv.DictReader(file) if row["grad_norm_0"]]
    assert [row["step"] for row in rows] == ["1", "3"]
    norms = [float(row[f"grad_norm_{side}"]) for row in rows for side in (0, 1)]
    assert norms == pytest.approx(
        [gradients.steps[n].norm().item() for n in (2, 3, 6, 7)], rel=1e-4
    )
    assert [float(rows[0][f"lr_{side}_group_0"]) for side in (0, 1)] == pytest.approx([2e-3] * 2)
    for name in ("d_loss", "g_loss", "matching", "d_real_accuracy", "d_fake_accuracy"):
        assert float(rows[0][f"train_{name}_step"]) >= 0


@pytest.mark.parametrize("stage", ["baseline", "contrastive"])
def test_between_logged_steps_nothing_waits_for_the_device(stage, tmp_path):
    from pytorch_lightning.loggers import CSVLogger

    class Watch(Callback):
        def on_train_batch_start(self, trainer, stage, batch, number):
            found.append(len(waits.found))

    found, logged = [], {"logger": CSVLogger(tmp_path), "log_every_n_steps": 3}
    with Waits() as waits:
        fit([f"stage={stage}"], 4, Watch(), **logged)
    assert found[1] == found[2] < found[3]


@pytest.mark.parametrize("argument", ["fast_dev_run=true", "limit_train_batches=1", "max_steps=2"])
def test_a_debug_run_is_marked_stores_nothing_and_gives_way(train, tmp_path, argument):
    job = "stage=adversarial", f"cache_dir={tmp_path / 'cache'}", f"output_dir={tmp_path / 'job'}"
    assert metrics(train(*job, f"+trainer.{argument}"))["debug"] == [argument.partition("=")[0]]
    assert not list(tmp_path.glob("cache/stages/*"))
    real = train(*job)
    assert metrics(real)["debug"] == []
    assert model_bits(real) == model_bits(train("stage=adversarial"))
    with pytest.raises(InputError, match="different job"):
        train(*job, f"+trainer.{argument}")


@pytest.mark.parametrize(
    ("overrides", "counts"),
    [
        (["+trainer.gradient_clip_val=1"], True),
        (["+trainer.accumulate_grad_batches=2"], True),
        (own("callbacks.a", f"{LIGHTNING}.EarlyStopping", monitor="val_mAP"), True),
        (["+trainer.profiler=simple", "+trainer.log_every_n_steps=1"], False),
        (own("callbacks.a", f"{LIGHTNING}.LearningRateMonitor"), False),
        (own("callbacks.a", f"{LIGHTNING}.ModelCheckpoint", monitor="val_mAP"), False),
        (["evaluation.protocol=camera_free"], True),
        (["evaluation.protocol=image_to_image", "evaluation.rerank=true"], False),
    ],
)
def test_what_can_change_a_result_is_in_the_key(overrides, counts):
    assert (key_of("stage=fnet", *overrides) != key_of("stage=fnet")) == counts


def test_callbacks_follow_the_validation_score_in_the_stages_that_they_name(train):
    stop = own("callbacks.stop", f"{LIGHTNING}.EarlyStopping", monitor="val_mAP", patience=2)
    save = own("callbacks.save", f"{LIGHTNING}.ModelCheckpoint", monitor="val_mAP")
    rates = own("callbacks.rates", f"{LIGHTNING}.LearningRateMonitor")
    train("stage=fnet")
    job = "stage=gr_pretrain", "stage.epochs=9", "+callbacks.stop.stages=gr_pretrain"
    folder = train(*job, *stop, "+callbacks.stop.min_delta=1", *save, *rates)
    scores = [row["val_mAP"] for row in history(folder, "gr_pretrain")]
    assert statuses(folder)["fnet"] == "reused"
    assert len(scores) == 3
    (saved,) = folder.glob("checkpoints/gr_pretrain/*.ckpt")
    assert torch.load(saved, weights_only=True)["epoch"] == scores.index(max(scores))
    assert "lr-Adam" in next(folder.glob("logs/gr_pretrain/*/metrics.csv")).read_text()


def test_the_profiler_reports(train, caplog, capfd):
    train(
        "stage=fnet", "retrain=fnet", "+trainer.profiler=simple", "+trainer.num_sanity_val_steps=1"
    )
    assert "Profiler Report" in caplog.text + capfd.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["+trainer.max_epochs=3"], "stage.epochs"),
        (["+trainer.strategy=ddp"], "trainer.devices"),
        (["+trainer.gradient_clip_vall=1"], "Did you mean gradient_clip_val"),
        (["+trainer.gradient_clip_val=much"], "gradient_clip_val"),
        (["+trainer.profiler=fancy"], "trainer: "),
        (["trainer.fast_dev_run=true"], r"write \+trainer.fast_dev_run"),
        (own("callbacks.a", "torch.nn.ReLU"), "not a subclass of pytorch_lightning.Callback"),
        (own("callbacks.a", f"{LIGHTNING}.EarlyStopping", monitor="test_mAP"), "only val_mAP"),
        (own("callbacks.a", f"{LIGHTNING}.Timer", stages="psa"), "does not use"),
        (
            [
                "synthetic.val_vehicles=0",
                *own("callbacks.a", f"{LIGHTNING}.EarlyStopping", monitor="val_mAP"),
            ],
            "dataset.val_fraction",
        ),
    ],
)
def test_a_bad_control_is_refused_before_any_work(overrides, cause):
    with pytest.raises(InputError, match=cause):
        make_runner("stage=fnet", *overrides)
