"""What each stage trains, and what it must leave alone."""

import copy

import pytest
import torch
from pytorch_lightning import Callback

from tests.jobs import STAGES, VAMI_STAGES, first_batch, make_job, make_runner, set_up_stage
from vehreid.training.stage.optimizers import lr_factor
from vehreid.training.trainer import make_trainer, synchronise_batch_norms

D_SIDE = {"discriminator", "heads", "real_fake_head"}
CHANGES = {
    "fnet": {"fnet", "fnet_heads"},
    "attention": {"attention", "code_head"},
    "gr_pretrain": {"real_generator", "discriminator", "heads"},
    "adversarial": {"generator", *D_SIDE},
    "contrastive": {"attention", "generator", *D_SIDE},
    "psa": {"backbone", "reduce_whole", "reduce_regions", "norm_whole", "norm_regions"}
    | {"whole_head", "region_heads"},
    "baseline": {"backbone", "neck", "classifier"},
    "unlabelled": {"backbone", "norm"},
}


def take_steps(stage, data, steps, precision="32-true", callbacks=()):
    trainer = make_trainer(stage, torch.device("cpu"), precision, list(callbacks))
    trainer.fit_loop.epoch_loop.max_steps = steps
    trainer.limit_val_batches = 0
    trainer.fit(stage, datamodule=data)


def assert_trains_what_it_should(stage, data, steps, precision="32-true"):
    before = {name: copy.deepcopy(net.state_dict()) for name, net in stage.networks().items()}
    take_steps(stage, data, steps, precision)
    for name, network in stage.networks().items():
        after = network.state_dict()
        assert all(value.isfinite().all() for value in after.values())
        changed = {key for key in after if not torch.equal(after[key], before[name][key])}
        if name in CHANGES[stage.name]:
            assert changed & ({key for key, _ in network.named_parameters()} or changed)
        else:
            assert not changed
    assert stage.networks().keys() >= CHANGES[stage.name]


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("name", STAGES)
def test_a_stage_changes_its_own_networks_and_no_others(name, precision):
    assert_trains_what_it_should(*set_up_stage(f"stage={name}"), steps=3, precision=precision)


@pytest.mark.parametrize("chain", ["contrastive", "psa"])
def test_every_stage_takes_optimiser_steps_at_the_papers_size(chain):
    stages = VAMI_STAGES if chain == "contrastive" else [chain]
    runner = make_runner(
        f"stage={chain}",
        "size=paper",
        *(f"synthetic.{split}_vehicles=3" for split in ("train", "val", "test")),
        *(f"stages.{name}.batch_size=4" for name in stages),
        "stage.images_per_vehicle=2",
        *(["model.backbone.pretrained=false"] if chain == "psa" else []),
    )
    for step in runner.steps.values():
        stage, data = runner.set_up(step)
        assert_trains_what_it_should(stage, data, steps=2 if stage.automatic_optimization else 4)
        if step.name == "fnet":
            stage.model.fnet.view_centres.normal_()
        runner.weights[step.name] = stage.trained_weights()


def test_only_generated_features_set_the_statistics_of_d():
    stage, data = set_up_stage("stage=adversarial")
    batch, alone = first_batch(data), copy.deepcopy(stage.model.discriminator)
    real, fake = torch.randn(2, len(batch.rows), 8, 4, 4)
    stage.discriminator_loss(real, fake, batch)
    stage.generator_loss(real, fake, batch)
    alone(fake, batch.inputs)
    for found, expected in zip(stage.model.discriminator.buffers(), alone.buffers(), strict=True):
        if found.is_floating_point():
            torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("name", STAGES)
def test_buffers_are_contiguous_as_nccl_needs(name):
    stage, _ = set_up_stage(f"stage={name}")
    assert all(buffer.is_contiguous() for buffer in stage.buffers())


@pytest.mark.parametrize(
    "job", ["stage=contrastive", "stage=psa model.backbone.name=regnety_002"], ids=["vami", "timm"]
)
@torch.no_grad()
def test_synchronising_batch_norms_keeps_the_network_and_its_modes(job):
    stage, _ = set_up_stage(*job.split())
    images = torch.rand(2, 3, 48 if stage.name == "psa" else 32, 32)
    before = stage.eval().model(images)
    synchronise_batch_norms(stage.train())
    norms = [(n, m) for n, m in stage.named_modules() if isinstance(m, torch.nn.SyncBatchNorm)]
    assert norms
    for name, norm in norms:
        assert norm.training != any(frozen in name.split(".") for frozen in stage.frozen)
    torch.testing.assert_close(stage.eval().model(images), before)


def test_d_can_learn_to_tell_real_from_generated():
    stage, data = set_up_stage("stage=adversarial", "stage.attribute_weight=0")
    batch, optimizer = first_batch(data), torch.optim.Adam(stage.parameters(), lr=0.03)
    real, fake = torch.randn(2, len(batch.rows), 8, 4, 4)
    for _ in range(60):
        loss = stage.discriminator_loss(real, fake, batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 1.2  # chance is 2 log 2 = 1.39


def test_each_optimiser_steps_on_its_own_loss_alone():
    stage, data = set_up_stage("stage=contrastive")
    with_gradients = []

    class Watch(Callback):
        def on_before_optimizer_step(self, *_):
            networks = stage.networks().items()
            with_gradients.append(
                {
                    name
                    for name, net in networks
                    if any(p.grad is not None for p in net.parameters())
                }
            )

    take_steps(stage, data, 4, callbacks=[Watch()])
    assert with_gradients == 2 * [D_SIDE, {"generator", "attention"}]


@pytest.mark.parametrize("name", STAGES)
def test_no_label_reaches_the_embedding(name):
    stage, data = set_up_stage(f"stage={name}")
    batch = data.on_after_batch_transfer(next(iter(data.val_dataloader())))
    embedding = stage.eval().validation_step(batch)["embedding"]
    batch.labels = {key: torch.zeros_like(value) for key, value in batch.labels.items()}
    assert torch.equal(stage.validation_step(batch)["embedding"], embedding)


def test_psa_loss_is_identity_plus_triplet_plus_every_region():
    stage, data = set_up_stage("stage=psa")
    logged, batch = {}, first_batch(data)
    stage.log_losses, stage.log_accuracies = logged.update, lambda *_: None
    loss = stage.training_step(batch)

    features = stage.model.describe(batch.inputs)
    vectors = [features.whole, *features.regions.unbind(dim=1)]
    weights = [*stage.whole_head.weight, *stage.region_heads.weight]
    identity = [
        torch.nn.functional.cross_entropy(vector @ weight, batch.labels["vehicle"])
        for vector, weight in zip(vectors, weights, strict=True)
    ]
    assert len(identity) == 21
    torch.testing.assert_close(loss, sum(identity) + logged["triplet"])


def test_schedules():
    paper = make_job("stage=psa", "size=paper").stages["psa"]
    assert [lr_factor(paper, epoch / 60) for epoch in (3, 6, 39.9, 40)] == pytest.approx(
        [0.5, 1, 1, 0.1]
    )
    cosine = paper.model_copy(update={"schedule": "cosine"})
    assert [lr_factor(cosine, x) for x in (0.1, 0.55, 1)] == pytest.approx([1, 0.5, 0])
