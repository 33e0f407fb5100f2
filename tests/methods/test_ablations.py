"""Each ablation changes what it says, and nothing else."""

from importlib.resources import files

import pytest
import torch

from tests.jobs import first_batch, make_job, metrics, set_up_stage
from vehreid.config import flatten
from vehreid.methods.psa.network import PsaModel
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.networks.real_views import real_generator


def in_both(key, value):
    return {f"stages.{stage}.{key}": value for stage in ("adversarial", "contrastive")}


PAIRS = {"stage": "fnet", "stages.fnet.images_per_vehicle": 4, "stages.fnet.pair_weight": 30}
CHANGED = {
    "vami": {},
    "single_view_feature": {"stage": "fnet"},
    "single_view_pairs": PAIRS,
    "single_view": PAIRS | {"stages.fnet.epochs": 10},
    "no_pairs": {"stage": "adversarial"},
    "regular_objective": in_both("objective", "regular"),
    "no_classifiers": in_both("attribute_weight", 0),
    "plain_cnn": {"model.generator.residual": False},
    "l2_loss": in_both("objective", "l2") | {"model.generator.dropout": 0},
    "no_attention": {"model.attention": None},
    "pointwise": {"model.attention": None, "model.generator.pointwise": True},
    **{f"k{k}": {"model.attention.steps": k} for k in (1, 3, 4)},
    **{f"n{n}": {"model.generator.dropout": n / 100} for n in (10, 20, 40, 50, 60)},
    "spatio_temporal": {"evaluation.spatio_temporal": True},
    "psa": {},
    "psa_no_triplet": {"stages.psa.triplet_weight": 0},
    "psa_region_mean": {"model.region_pooling": "mean"},
    "psa_whole_max": {"model.whole_pooling": "max"},
    "psa_swapped_pooling": {"model.region_pooling": "mean", "model.whole_pooling": "max"},
}


@pytest.mark.parametrize(
    "name", [file.name[:-5] for file in files("vehreid.conf.ablation").iterdir()]
)
def test_settings(name):
    base = flatten(make_job(*["stage=psa"] * name.startswith("psa")).resolved())
    ablated = flatten(make_job(f"ablation={name}").resolved())
    changed = {key: value for key, value in ablated.items() if value != base.get(key, "absent")}
    assert changed == CHANGED[name] | {"ablation": name}


def network(ablation):
    torch.manual_seed(0)
    model = PsaModel if ablation.startswith("psa") else MultiViewModel
    return model(make_job(f"ablation={ablation}").model)


def silent_stage(*overrides):
    stage, data = set_up_stage(*overrides)
    logged = {}
    stage.log_losses, stage.log_accuracies = logged.update, lambda *_: None
    return stage, first_batch(data), logged


def adversarial_losses(ablation):
    stage, batch, logged = silent_stage("stage=adversarial", *ablation)
    real, fake = torch.randn(2, len(batch.rows), 8, 4, 4, generator=torch.manual_seed(0))
    d, g = stage.discriminator_loss(real, fake, batch), stage.generator_loss(real, fake, batch)
    return {name: value.item() for name, value in (logged | {"d": d, "g": g}).items()}


def test_objectives_and_classifiers():
    full = adversarial_losses([])
    regular, l2 = (adversarial_losses([f"stage.objective={name}"]) for name in ("regular", "l2"))
    bare = adversarial_losses(["stage.attribute_weight=0"])

    assert regular["d"] == full["d"]
    assert len({losses["matching"] for losses in (full, regular, l2)}) == 3
    assert l2["real_fake"] == 0
    assert l2["d"] == pytest.approx(full["d"] - full["real_fake"])
    assert (bare["d"], bare["g"]) == (full["real_fake"], full["matching"])


@pytest.mark.parametrize("k", [1, 3, 4])
def test_k_is_the_number_of_attention_steps(k):
    assert len(network(f"k{k}").attention.steps) == k


@pytest.mark.parametrize("n", [10, 60])
def test_n_is_the_share_of_the_input_that_g_f_loses(n):
    kept = network(f"n{n}").generator[0](torch.ones(100_000))
    assert (kept == 0).float().mean() == pytest.approx(n / 100, abs=0.01)
    assert real_generator(make_job(f"ablation=n{n}").model)[0].p == 0


@torch.no_grad()
def test_a_plain_cnn_lacks_only_the_identity_mapping():
    plain, residual, maps = network("plain_cnn"), network("vami"), torch.randn(2, 8, 4, 4)
    torch.testing.assert_close(residual.generator[2](maps), maps + plain.generator[2](maps))


def test_without_attention_conv4_is_joined_with_noise():
    model, maps = network("no_attention"), torch.randn(50, 16, 4, 4)
    own, noise = model.condition(maps, None).chunk(2, dim=1)
    assert torch.equal(own, maps)
    assert noise.std() == pytest.approx(1, abs=0.05)
    assert not model.eval().condition(maps, None)[:, 16:].any()


def test_the_pointwise_control_is_one_1x1_convolution_of_conv4():
    model, maps = network("pointwise"), torch.randn(2, 16, 4, 4)
    assert torch.equal(model.condition(maps, None), maps)
    assert [tuple(p.shape) for p in model.generator.parameters() if p.ndim > 1] == [(8, 16, 1, 1)]


@torch.no_grad()
def test_each_pooling_changes_its_own_branch():
    images = torch.rand(4, 3, 48, 32)
    full, region, whole = (
        network(name).describe(images) for name in ("psa", "psa_region_mean", "psa_whole_max")
    )
    assert torch.equal(full.whole, region.whole) and not torch.equal(full.regions, region.regions)
    assert torch.equal(full.regions, whole.regions) and not torch.equal(full.whole, whole.whole)


def test_psa_without_the_triplet_loss():
    stage, batch, logged = silent_stage("ablation=psa_no_triplet")
    assert stage.training_step(batch) == logged["identity"] + logged["regions"]
    assert logged["triplet"] > 0


def test_the_single_view_baselines_add_the_pair_loss():
    losses = []
    for weight in (0, 1, 2):
        stage, batch, _ = silent_stage("experiment=single_view", f"stage.pair_weight={weight}")
        losses.append(stage.training_step(batch).item())
    assert losses[1] > losses[0]
    assert losses[2] - losses[1] == pytest.approx(losses[1] - losses[0], rel=1e-3)


def test_str_stands_beside_the_plain_scores(train):
    plain, fused = metrics(train()), metrics(train("ablation=spatio_temporal"))
    assert fused["mAP"] == plain["mAP"] != fused["post_processed"]["mAP"]
