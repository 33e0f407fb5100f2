"""PSA's network against the paper's shapes and against slow, literal forms of its equations."""

import math

import pytest
import torch

from tests.jobs import make_job
from vehreid.methods.psa.network import PsaModel, pyramid_pool, spatial_attention
from vehreid.models.triplet import triplet_loss


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@torch.no_grad()
def test_shapes_are_the_papers():
    model = PsaModel(make_job("stage=psa", "size=paper").model).eval()
    images = torch.rand(1, 3, 384, 128)
    features = model.describe(images)
    assert model.backbone(images).shape == (1, 2048, 24, 8)
    assert features.whole.shape == (1, 512)
    assert features.regions.shape == (1, 20, 512)
    parts = model(images).view(21, 512)
    torch.testing.assert_close(parts.norm(dim=1), torch.full((21,), 21**-0.5))


@pytest.mark.parametrize(("pooling", "pool"), [("max", torch.amax), ("mean", torch.mean)])
def test_the_pyramid_pools_every_run_of_one_to_five_stripes(pooling, pool):
    maps = torch.randn(2, 3, 24, 8)
    expected = [
        pool(maps[:, :, 4 * first : 4 * (first + length)], dim=(2, 3))
        for length in range(1, 6)
        for first in range(7 - length)
    ]
    assert len(expected) == 20
    torch.testing.assert_close(pyramid_pool(maps, 6, pooling), torch.stack(expected, dim=1))


def test_stripes_that_do_not_divide_the_rows_overlap_and_cover_them_all():
    maps = torch.randn(2, 3, 8, 4)
    expected = [maps[:, :, first : first + 4].amax(dim=(2, 3)) for first in (0, 2, 4)]
    torch.testing.assert_close(pyramid_pool(maps, 3, "max")[:, :3], torch.stack(expected, dim=1))


@pytest.mark.parametrize(("damping", "divisor"), [(0, 1), (0.5, 3), (1, 9)])
def test_attention_is_a_softmax_of_channel_sums(damping, divisor):
    maps = torch.randn(1, 9, 3, 2)
    scores = [math.exp(sum(maps[0, :, i, j]) / divisor) for i in range(3) for j in range(2)]
    expected = [score / sum(scores) for score in scores]
    assert spatial_attention(maps, damping).flatten().tolist() == pytest.approx(expected, rel=1e-4)


@torch.no_grad()
def test_the_global_feature_is_the_attention_weighted_sum():
    model, images = PsaModel(make_job("stage=psa").model).eval(), torch.rand(2, 3, 48, 32)
    features = model.describe(images)
    pooled = (model.backbone(images) * features.attention).sum(dim=(2, 3))
    torch.testing.assert_close(features.before_norm, pooled @ model.reduce_whole.weight.T)


def test_triplet_loss_equals_a_loop_over_anchors():
    features, vehicles = torch.randn(8, 4), [0, 0, 0, 1, 1, 2, 2, 2]
    total = 0
    for anchor, vehicle in zip(features, vehicles, strict=True):
        pairs = [(float((anchor - x).norm()), v) for x, v in zip(features, vehicles, strict=True)]
        d_p = max(d for d, v in pairs if v == vehicle)
        d_n = min(d for d, v in pairs if v != vehicle)
        total += max(0, d_p - d_n + 0.3)
    assert float(triplet_loss(features, torch.tensor(vehicles), 0.3)) == pytest.approx(
        total / 8, 1e-5
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_triplet_loss_has_finite_gradients_for_equal_vectors(dtype):
    features = torch.ones(4, 8, dtype=dtype, requires_grad=True)
    triplet_loss(features, torch.tensor([0, 0, 1, 1]), 0.3).backward()
    assert features.grad.isfinite().all()
