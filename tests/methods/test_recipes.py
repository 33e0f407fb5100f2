"""The recipes that go beyond the papers: `strong` and `multi_view`."""

import math

import numpy as np
import pytest
import torch

import vehreid
from tests.inference.tiny import blotches
from tests.jobs import make_job, statuses
from tests.methods.test_ablations import silent_stage
from vehreid.methods.psa.network import PsaModel
from vehreid.methods.vami.networks.evidence import placement_loss
from vehreid.viewpoints import FACES_SHARED, VIEWPOINTS


@pytest.mark.parametrize("size", ["tiny", "small", "paper"])
def test_the_control_has_all_that_multi_view_gives_its_f_net(size):
    ours, control = (
        make_job(f"experiment={name}_view", f"size={size}") for name in ("multi", "single")
    )
    assert ours.model.fnet == control.model.fnet
    assert (
        ours.stages["fnet"].model_copy(update={"epochs": control.stages["fnet"].epochs})
        == (control.stages["fnet"])
    )


def test_multi_view_starts_as_f_net_and_aims_at_the_mean_of_its_vehicles_real_views():
    stage, batch, _ = silent_stage("experiment=multi_view")

    def embed(maps):
        features = stage.model.fnet.describe(maps[None]).features[0]
        return features / features.norm()

    distances = []
    for own, views in zip(batch.inputs, batch.real_views, strict=True):
        mean = sum(embed(view) for view in views.chunk(5))
        distances.append((embed(own) - mean / mean.norm()).square().sum())
    torch.testing.assert_close(stage.training_step(batch), torch.stack(distances).mean())


def test_multi_view_needs_no_real_branch_and_its_model_stands_alone(train):
    folder, alone = train("experiment=multi_view"), train("experiment=multi_view", "stage=fnet")
    assert list(statuses(folder)) == ["fnet", "attention", "adversarial"]
    model, fnet = (vehreid.load(job / "model.safetensors") for job in (folder, alone))
    assert model.attention_maps(blotches(0)).shape[:2] == (1, 5)
    assert 0 < np.linalg.norm(model.embed(blotches(0)) - fnet.embed(blotches(0))) < 1


def test_attention_is_sent_to_the_shared_face_alone():
    places = torch.tensor([[[1, 0, 0], [0, 0.75, 0.25], [0, 0, 1]]])  # of each face, in three cells
    weights = torch.tensor([0.5, 0.3, 0.2]).expand(1, 5, 3)
    codes = torch.from_numpy(FACES_SHARED[None, VIEWPOINTS.index("front_side")]).float()
    front, side = -math.log(0.5), -math.log(0.75 * 0.3 + 0.25 * 0.2)
    by_target = [front, front + side, side, side, 0]
    assert placement_loss(weights, places, codes).item() == pytest.approx(np.mean(by_target))


def test_strong_trains_a_model_that_a_change_of_gains_hardly_moves(train):
    photo = np.array(blotches(0))
    changed = np.uint8(photo * [0.6, 0.9, 0.75])
    moved = []
    for job in ("experiment=strong", "stage=psa"):
        first, second = vehreid.load(train(job) / "model.safetensors").embed([photo, changed])
        moved.append(np.linalg.norm(first - second))
    assert moved[0] < moved[1] / 5


def test_strong_at_the_papers_size_has_three_rows_of_patches_to_a_stripe():
    architecture = make_job("experiment=strong", "size=paper").model
    with torch.device("meta"):
        maps = PsaModel(architecture).backbone(torch.empty(1, 3, *architecture.image_size))
    assert maps.shape == (1, 768, 3 * architecture.stripes, 18)
