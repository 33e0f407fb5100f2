"""The user's own losses, networks, stages, optimisers, schedulers and augmentations."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import vehreid
from tests.inference.tiny import blotches
from tests.jobs import (
    first_batch,
    history,
    make_runner,
    metrics,
    model_bits,
    set_up_stage,
    statuses,
)
from tests.methods.test_stages import take_steps
from tests.training.own_parts import HERE
from vehreid.errors import InputError
from vehreid.inference.model_file import read_header, read_tensors, write_tensors
from vehreid.methods.baseline import stage as baseline

NETWORK = "stage=baseline", f"+model.network._target_={HERE}.Net"


def own(setting, name, **arguments):
    given = (f"+{setting}.{key}={value}" for key, value in arguments.items())
    return f"+{setting}._target_={name if '.' in name else f'{HERE}.{name}'}", *given


def key_of(*overrides):
    return list(make_runner(*overrides).steps.values())[-1].key


@pytest.mark.parametrize("stage", ["baseline", "psa", "fnet", "gr_pretrain", "contrastive"])
def test_a_loss_is_added_at_its_weight_and_logged_without_it(train, stage):
    plain = history(train(f"stage={stage}"), stage)
    added = history(
        train(f"stage={stage}", *own("stage.losses.mine", "MeanLabel", weight=0.5, scale=2)), stage
    )
    total = "train_g_loss" if stage == "contrastive" else "train_loss"
    assert [row["train_mine"] for row in added] == [48, 48]  # twice the batch
    assert [row[total] - 24 for row in added] == pytest.approx([r[total] for r in plain], rel=1e-4)


def test_a_loss_may_take_the_name_of_a_built_in_one(train):
    (row, _) = history(train("stage=psa", *own("stage.losses.triplet", "MeanLabel")), "psa")
    assert row["train_triplet"] == 24 != row["train_psa_triplet"]


@pytest.mark.parametrize("job", ["stage=baseline", "stage=adversarial"])
def test_arcface_trains_its_class_weights(job):
    stage, data = set_up_stage(job, "loss=arcface")
    (weights,) = stage._further_losses.parameters()
    before = weights.detach().clone()
    take_steps(stage, data, 2)
    assert weights.shape == (stage.validation_step(first_batch(data))["embedding"].shape[1], 12)
    assert not torch.equal(weights, before)


def test_circle_loss_changes_the_model(train):
    assert model_bits(train("stage=baseline", "loss=circle")) != model_bits(train("stage=baseline"))


def test_a_patched_loss_is_not_answered_from_the_store(monkeypatch):
    before = key_of("stage=baseline")
    monkeypatch.setattr(baseline, "triplet_loss", lambda features, *_: features.mean())
    assert key_of("stage=baseline") != before


def test_weights_that_a_network_reads_for_itself_are_in_the_key(tmp_path):
    keys = []
    for bias in (1, 1, 2):
        (tmp_path / "bias").write_text(str(bias))
        keys.append(key_of(*NETWORK, f"+model.network.weights={tmp_path / 'bias'}"))
    assert keys[0] == keys[1] != keys[2]


def test_a_users_network_opens_only_when_it_is_trusted(train, tmp_path):
    file = train(*NETWORK, "+model.network.width=5") / "model.safetensors"
    expected = vehreid.load(file, "cpu", trust="tests.training").embed(blotches(0))
    assert expected.shape == (1, 5)
    for trust in ((), "tests.train", ["numpy"]):
        with pytest.raises(InputError, match=f"--trust {HERE}"):
            vehreid.load(file, trust=trust)
    with pytest.raises(InputError, match="name it as when the model was trained"):
        make_runner("stage=baseline", f"stage.start_from={file}")
    assert make_runner(*NETWORK, f"stage.start_from={file}").job.model.network.arguments == {
        "width": 5
    }

    vehreid.export(file, tmp_path / "out.onnx", trust=HERE)
    script = f"""
import sys, numpy, vehreid
try:
    vehreid.load({str(file)!r})
except vehreid.InputError:
    print(vehreid.load("out.onnx").embed(numpy.load("image.npy")).tolist())
assert not any(name.startswith("tests") for name in sys.modules)
"""
    np.save(tmp_path / "image.npy", np.array(blotches(0)))
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    np.testing.assert_allclose(json.loads(printed), expected, atol=1e-4)


@pytest.mark.parametrize(
    "network",
    [
        {"_target_": f"{HERE}.Path", "_args_": ["x"]},  # which that module only imports
        {"_target_": f"{HERE}.random.seed"},
        {"_target_": f"{HERE}.Net", "width": {"_target_": "os.getpid"}},
    ],
)
def test_trusting_a_module_lets_in_no_other(train, tmp_path, network):
    file = train(*NETWORK) / "model.safetensors"
    header = json.loads(read_header(file)) | {"digest": ""}
    header["model"]["network"] = network
    write_tensors(tmp_path / "changed", read_tensors(file), json.dumps(header))
    with pytest.raises(InputError, match=r"--trust (pathlib|random|os)"):
        vehreid.load(tmp_path / "changed", trust=HERE)


def test_a_subclass_has_settings_of_its_own(train):
    plain = history(train("stage=baseline", "stage.lr=1e-9", "stage.backbone_lr=1e-9"), "baseline")
    overrides = "stage.lr=1e-9", "stage.backbone_lr=1e-9", *own("stage", "Warmer", temperature=2)
    folder = train("stage=baseline", *overrides)
    assert history(folder, "baseline")[0]["train_loss"] == pytest.approx(plain[0]["train_loss"] / 2)
    assert "temperature" in next(folder.glob("logs/baseline/*/metrics.csv")).read_text()


def test_a_frozen_network_that_no_earlier_stage_left_is_saved(train):
    stage, _ = set_up_stage("stage=baseline", *own("stage", "Probe"))
    saved = read_tensors(train("stage=baseline", *own("stage", "Probe")) / "model.safetensors")
    for name, weights in stage.model.backbone.state_dict(prefix="backbone.").items():
        assert torch.equal(saved[name], weights)


def test_a_stage_with_a_model_and_an_architecture_of_its_own(train):
    overrides = "stage=baseline", *own("stage", "Wide"), *own("model", "WideConfig", width=7)
    stage, data = set_up_stage(*overrides)
    take_steps(stage, data, 1)
    assert stage.trained_weights()["margin"] != 1
    model = vehreid.load(train(*overrides) / "model.safetensors", "cpu", trust=HERE)
    assert model.embed(blotches(0)).shape == (1, 7)


@pytest.mark.parametrize(("name", "kind"), [("adamw", "AdamW"), ("sgd", "SGD"), ("adam", "Adam")])
def test_both_optimisers_are_of_the_named_kind(name, kind):
    stage, _ = set_up_stage("stage=adversarial", f"stage.optimizer={name}")
    assert [type(each).__name__ for each in stage.configure_optimizers()] == [kind, kind]


SCHEDULERS = "torch.optim.lr_scheduler"


@pytest.mark.parametrize("stage", ["fnet", "adversarial"])
@pytest.mark.parametrize(
    ("scheduler", "shares"),
    [
        (own("stage.scheduler", "Halving"), [1, 1 / 2, 1 / 4, 1 / 8]),
        # Four steps an epoch. A row has the rate that follows its last step.
        (
            own("stage.scheduler", f"{SCHEDULERS}.CosineAnnealingLR", interval="step"),
            [(1 + np.cos(np.pi * epoch / 4)) / 2 for epoch in (1, 2, 3, 4)],
        ),
        (
            own("stage.scheduler", f"{SCHEDULERS}.ReduceLROnPlateau", patience=0, threshold=100),
            [1, 1, 0.1, 0.01],
        ),
    ],
    ids=["own", "by step", "plateau"],
)
def test_resuming_with_the_users_parts_gives_the_same_bits(
    train, tmp_path, stage, scheduler, shares
):
    job = f"stage={stage}", "stage.epochs=4", *own("stage.optimizer", "SignMomentum"), *scheduler
    job += "loss=arcface", *own("callbacks.stop", "FailsOnce", file=tmp_path / "stop")
    job += own("stage.augmentation", "Noise") if stage == "fnet" else ()
    unbroken = train(*job)
    assert [row["lr"] / 2e-3 for row in history(unbroken, stage)] == pytest.approx(shares, abs=1e-9)

    (tmp_path / "stop").touch()
    with pytest.raises(OSError, match="stopped"):
        train(*job, f"retrain={stage}")
    resumed = train(*job)
    assert statuses(resumed)[stage] == "resumed"
    assert model_bits(resumed) == model_bits(unbroken)


def test_an_augmentation_draws_anew_for_each_image_and_only_in_training():
    invert = own("stage.augmentation", "torchvision.transforms.v2.RandomInvert", p=0.5)
    (_, plain), (_, data) = set_up_stage("stage=psa"), set_up_stage("stage=psa", *invert)
    before, after = first_batch(plain).inputs, first_batch(data).inputs
    inverted = [torch.equal(b, 1 - a) for a, b in zip(before, after, strict=True)]
    assert 0 < sum(inverted) < len(inverted)
    assert torch.equal(before[~torch.tensor(inverted)], after[~torch.tensor(inverted)])
    scored = [
        d.on_after_batch_transfer(next(iter(d.val_dataloader()))).inputs for d in (plain, data)
    ]
    assert torch.equal(*scored)


def test_a_finished_stage_is_trained_for_longer_with_the_same_bits(train, tmp_path):
    job = "stage=fnet", "stage.score_every=2", "seed=3"
    train(*job, "stage.epochs=3")
    longer, unbroken = (
        train(*job, "stage.epochs=5", *more) for more in ([], [f"cache_dir={tmp_path}"])
    )
    assert statuses(longer) == {"fnet": "resumed"}
    assert model_bits(longer) == model_bits(unbroken)
    assert metrics(longer)["val_mAP"] == metrics(unbroken)["val_mAP"]


@pytest.mark.parametrize(
    ("overrides", "extendable"),
    [
        (["stage.schedule=constant", "stage.warmup=0"], True),
        (["stage.schedule=constant"], False),
        (["stage.schedule=constant", "stage.warmup=0", *own("stage", "Warmer")], False),
        (own("stage.scheduler", "Halving"), True),
        (own("stage.scheduler", f"{SCHEDULERS}.CosineAnnealingLR"), False),
    ],
)
def test_only_a_run_that_ignores_its_length_can_be_extended(overrides, extendable):
    assert make_runner("stage=baseline", *overrides).steps["baseline"].extendable == extendable


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (own("stage.losses.a", "absent.Loss"), "absent.Loss is neither installed nor in"),
        (own("stage.losses.a", "MeanLabel", scael=2), "no such argument. Did you mean scale"),
        (own("stage.losses.a", "MeanLabel", scale="big"), "losses.a.scale=big"),
        (own("stage.losses.a", "MeanLabel", weight=-1), "losses.a.weight=-1"),
        (["+stage.losses.a.weight=1"], "losses.a._target_: Field required"),
        (["stage.optimizer=lion"], "choose adam, adamw, sgd"),
        (own("stage.optimizer", "torch.optim.SGD", lr=1), "as stage.lr"),
        (own("stage.optimizer", "torch.optim.SGD", momentum=-1), "refused its arguments"),
        (own("stage.scheduler", f"{SCHEDULERS}.StepLR"), "step_size"),
        (own("stage.scheduler", f"{SCHEDULERS}.ReduceLROnPlateau", monitor="test_mAP"), "monitor"),
        (own("stage.augmentation", "torchvision.transforms.v2.Resize", size=8), "model.image_size"),
        (own("model.network", "torch.nn.Flatten"), "one tensor of maps"),
        (own("stage", "Net"), "not a subclass of vehreid.Stage"),
        (own("stage", "Warmer", temprature=2), "Did you mean temperature"),
        (own("stage", "Direct", margin=2), "there is no setting margin"),
        (own("stage", "Wide"), "needs the settings of WideConfig"),
        (own("stage", "Patching"), "changes its BaselineModel after building it"),
        (own("stage", "Raw"), "unit vector"),
        (own("stage", "Misspelt"), "frozen names bakbone"),
        (own("stage", "Unfrozen"), "trunk must be `frozen`"),
        (own("stage", "Circular"), "needs itself"),
    ],
)
def test_a_bad_part_is_refused_before_any_work(overrides, cause):
    with pytest.raises(InputError, match=cause):
        make_runner("stage=baseline", *overrides)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (own("stage.losses.a", "PerImage"), "one number"),
        (
            (*own("stage", "Direct"), *own("stage.losses.a", "Spread")),
            "does not call further_losses",
        ),
    ],
)
def test_a_loss_that_cannot_act_stops_the_first_step(train, overrides, cause):
    with pytest.raises(InputError, match=cause):
        train("stage=baseline", *overrides)
