"""VAMI's networks against the paper's shapes and against slow, literal forms of its equations."""

import itertools
import math

import numpy as np
import pytest
import torch

from tests.jobs import make_job
from vehreid.methods.vami.architecture import AttentionConfig
from vehreid.methods.vami.networks.attention import ViewpointAttention
from vehreid.methods.vami.networks.centres import central_features
from vehreid.methods.vami.networks.multi_view import MultiViewModel
from vehreid.methods.vami.networks.objectives import OBJECTIVES, Judged
from vehreid.methods.vami.networks.pair_loss import pair_loss
from vehreid.methods.vami.networks.real_views import real_generator
from vehreid.models.heads import classification_loss
from vehreid.viewpoints import FACES_SHARED, VIEWPOINTS


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def output_shapes(layers, run):
    shapes = []
    for layer in layers:
        layer.register_forward_hook(lambda _, __, out: shapes.append(tuple(out.shape[1:])))
    run()
    return shapes


@torch.no_grad()
def test_shapes_are_those_of_figure_2():
    config = make_job("size=paper").model
    model = MultiViewModel(config).eval()
    fnet, d = model.fnet, model.discriminator
    layers = [*fnet.convolutions, fnet.conv5, fnet.fc[1], fnet.fc[3], fnet.view_fc, fnet.view_head]
    layers += [model.generator[0], model.generator, *d.before_join, d.conv3, d.conv4]

    assert output_shapes(layers, lambda: model(torch.rand(1, 3, 256, 256))) == [
        *[(32, 64, 64), (64, 32, 32), (128, 16, 16), (256, 8, 8), (512, 4, 4)],
        *[(1024,), (1024,), (256,), (5,)],
        *[(1280, 8, 8), (512, 8, 8)],
        *[(512, 8, 8), (512, 8, 8), (1024, 4, 4), (2048,)],
    ]
    assert d.conv3[0].in_channels == 512 + 256
    assert model.attention_maps(torch.rand(1, 3, 256, 256)).shape == (1, 5, 8, 8)
    for generator in (model.generator, real_generator(config)):
        kernels = [tuple(p.shape) for p in generator.parameters() if p.ndim == 4]
        assert kernels == [(512, 1280, 1, 1)] + 8 * [(512, 512, 3, 3)]


@pytest.mark.parametrize("steps", [1, 2, 4])
@torch.no_grad()
def test_attention_equals_equations_2_to_4(steps):
    attention = ViewpointAttention(6, AttentionConfig(steps=steps, hidden=5))
    for parameter in attention.parameters():
        parameter.normal_()
    maps, centres = torch.randn(2, 6, 3, 4), torch.randn(5, 6)
    found = attention(maps, centres)

    for image, (view, v) in itertools.product(range(2), enumerate(centres)):
        u = [maps[image, :, row, column] for row in range(3) for column in range(4)]
        c = sum(u) / len(u)
        for step in attention.steps:
            wanted = torch.tanh(step.w_c.weight @ (c * v) + step.w_c.bias)
            h = [wanted * torch.tanh(step.w_u.weight @ u_n + step.w_u.bias) for u_n in u]
            scores = [math.exp(step.w_h.weight[0] @ h_n) for h_n in h]
            alpha = [score / sum(scores) for score in scores]
            c = sum(alpha_n * u_n for alpha_n, u_n in zip(alpha, u, strict=True))
        assert found.weights[image, view].flatten().tolist() == pytest.approx(alpha, abs=1e-5)
        torch.testing.assert_close(found.context[image, view], c, atol=1e-5, rtol=1e-4)


@torch.no_grad()
def test_the_condition_is_the_masked_maps_with_the_own_view_whole():
    model = MultiViewModel(make_job().model)
    model.fnet.view_centres.normal_()
    maps, own = torch.randn(3, 16, 4, 4), [4, 0, 2]
    alpha = model.attend(maps).weights
    expected = [
        torch.cat([maps[i] * (1 if view == own[i] else alpha[i, view]) for view in range(5)])
        for i in range(3)
    ]
    torch.testing.assert_close(model.condition(maps, torch.tensor(own)), torch.stack(expected))


@pytest.mark.parametrize("ablation", ["vami", "no_attention", "pointwise"])
@torch.no_grad()
def test_an_image_gets_one_vector_whatever_its_batch(ablation):
    model = MultiViewModel(make_job(f"ablation={ablation}").model).eval()
    images = torch.rand(4, 3, 32, 32)
    assert torch.equal(model(images), model(images))
    torch.testing.assert_close(model(images)[2:3], model(images[2:3]))


def test_overlap_codes():
    def code(one, other):
        return FACES_SHARED[VIEWPOINTS.index(one), VIEWPOINTS.index(other)].tolist()

    assert code("front_side", "rear_side") == [0, 1, 0]  # the paper's example
    assert code("front", "front_side") == [1, 0, 0]
    assert code("rear_side", "rear_side") == [0, 1, 1]
    assert code("front", "rear") == code("side", "rear") == [0, 0, 0]


def test_central_features_are_cluster_centres_in_view_order_even_with_few_labels():
    rng = np.random.default_rng(0)
    views = rng.integers(3, size=300)
    features = (10 * np.eye(3)[views] + rng.normal(size=(300, 3))).astype(np.float32)
    labels = np.where(np.arange(300) < 15, views, -1)
    expected = [features[views == view].mean(axis=0) for view in range(3)]
    np.testing.assert_allclose(central_features(features, labels, 3), expected, atol=1e-4)


def test_objectives_equal_their_formulas():
    real, fake = (Judged(*torch.randn(2, 6, 4), torch.randn(6, 1)) for _ in range(2))
    d_real, d_fake = real.realness.sigmoid(), fake.realness.sigmoid()
    minimax = -(d_real.log().mean() + (1 - d_fake).log().mean())
    expected = {
        "feature_matching": (
            minimax,
            (real.activated.mean(0) - fake.activated.mean(0)).norm() ** 2,
        ),
        "regular": (minimax, -d_fake.log().mean()),
        "l2": (0, ((real.features - fake.features) ** 2).sum() / 24),
    }
    for name, objective in OBJECTIVES.items():
        found = objective.discriminator_loss(real, fake), objective.generator_loss(real, fake)
        assert list(map(float, found)) == pytest.approx(list(map(float, expected[name])), rel=1e-5)


def test_pair_loss_equals_a_loop_over_pairs():
    features, vehicles = torch.randn(7, 3), [0, 0, 0, 1, 1, 2, 3]
    pulls, pushes = [], []
    for i, j in itertools.combinations(range(7), 2):
        d = float((features[i] / features[i].norm() - features[j] / features[j].norm()).norm())
        if vehicles[i] == vehicles[j]:
            pulls.append(d**2)
        else:
            pushes.append(max(0, 1.3 - d) ** 2)
    expected = 0.25 * np.mean(pulls) + 0.75 * np.mean(pushes)
    found = pair_loss(features, torch.tensor(vehicles), 1.3, 0.25)
    assert float(found) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_pair_loss_has_finite_gradients_for_equal_vectors(dtype):
    features = torch.ones(4, 8, dtype=dtype, requires_grad=True)
    pair_loss(features, torch.tensor([0, 0, 1, 1]), 1.0, 0.25).backward()
    assert features.grad.isfinite().all()


def test_unknown_labels_are_left_out_of_the_loss():
    logits, labels = torch.randn(4, 3), torch.tensor([2, -1, 0, -1])
    log_p = logits.log_softmax(dim=1)
    torch.testing.assert_close(
        classification_loss(logits, labels), -(log_p[0, 2] + log_p[2, 0]) / 2
    )
    assert classification_loss(logits, torch.full((4,), -1)) == 0
