"""timm networks of each kind, as PSA's backbone and as VAMI's F-Net."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import vehreid
from tests.inference.tiny import blotches
from tests.jobs import make_job, metrics, set_up_stage
from vehreid.errors import InputError
from vehreid.models.architecture import BackboneConfig
from vehreid.models.backbone import Backbone, standardise

SWIN = "swin_tiny_patch4_window7_224"


def config(name, **changes):
    plain = {"pretrained": False, "depth": None, "last_stride": 2}
    return BackboneConfig(name=name, **plain | changes)


def saved(name, file):
    network = timm.create_model(name).eval()
    for weights in network.parameters():  # so that no norm is the identity
        weights.data += 0.05 * torch.randn_like(weights)
    save_file(network.state_dict(), file)
    return network


@pytest.mark.parametrize(
    ("name", "as_map"),
    [
        ("test_resnet", lambda found: found),
        ("test_vit", lambda found: found[:, 1:].unflatten(1, (10, 10)).permute(0, 3, 1, 2)),
    ],
)
@torch.no_grad()
def test_the_map_is_that_of_timms_whole_network(name, as_map, tmp_path):
    network, images = saved(name, tmp_path / "w.safetensors"), torch.rand(2, 3, 160, 160)
    backbone = Backbone(config(name, file=tmp_path / "w.safetensors"), (160, 160), True).eval()
    mean, std = (torch.tensor(network.pretrained_cfg[k])[:, None, None] for k in ("mean", "std"))
    expected = as_map(network.forward_features((images - mean) / std))
    torch.testing.assert_close(backbone(images), expected)


@pytest.mark.parametrize(
    ("name", "changes", "cells"),
    [
        ("resnet18", {"last_stride": 1}, (6, 4)),
        ("resnet18d", {"last_stride": 1}, (6, 4)),
        ("mobilenetv3_small_050", {"last_stride": 1}, (6, 4)),
        ("test_vit", {"last_stride": 1}, (6, 4)),
        ("test_convnext", {}, (3, 2)),
        ("test_convnext", {"depth": -1}, (6, 4)),
        ("test_resnet", {"depth": 3}, (12, 8)),
        (SWIN, {"depth": 2}, (12, 8)),
    ],
)
@torch.no_grad()
def test_the_shape_of_the_map(name, changes, cells):
    backbone = Backbone(config(name, **changes), (96, 64)).eval()
    assert backbone(torch.rand(1, 3, 96, 64)).shape == (1, backbone.channels, *cells)


def test_a_last_stride_that_cannot_be_removed_is_refused():
    with pytest.raises(InputError, match="last_stride=2"), torch.device("meta"):
        Backbone(config(SWIN, last_stride=1), (96, 64))


def test_instance_norm_undoes_a_cameras_gains():
    images = torch.rand(2, 3, 16, 16)
    expected = torch.nn.functional.instance_norm(images, eps=1e-3)
    torch.testing.assert_close(standardise(images), expected)
    gains = torch.tensor([0.7, 1, 0.8])[:, None, None]
    torch.testing.assert_close(standardise(images * gains + 0.1), expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("name", ["psa", "fnet"])
def test_pretrained_weights_come_from_the_file_and_have_their_own_rate(name, tmp_path):
    weights = saved("test_resnet", tmp_path / "w.safetensors").state_dict()
    stage, _ = set_up_stage(
        f"stage={name}",
        "stage.backbone_lr=1e-6",
        "model.backbone.name=test_resnet",
        f"model.backbone.file={tmp_path / 'w.safetensors'}",
    )
    (backbone,) = (module for module in stage.modules() if isinstance(module, Backbone))
    for key, value in backbone.network.state_dict().items():
        assert torch.equal(value, weights[key])
    slow, rest = stage.configure_optimizers().param_groups
    assert (slow["lr"], rest["lr"]) == (1e-6, stage.settings.lr)
    assert set(slow["params"]) == set(backbone.parameters())
    assert set(rest["params"]) == set(stage.parameters()) - set(backbone.parameters())


def test_weights_that_do_not_fit_are_refused(tmp_path):
    save_file({"other": torch.ones(1)}, tmp_path / "w.safetensors")
    model = make_job("stage=psa", f"model.backbone.file={tmp_path / 'w.safetensors'}").model
    with pytest.raises(InputError, match="did not load"):
        Backbone(model.backbone, model.image_size).starting_weights()


@pytest.mark.parametrize("job", ["stage=contrastive", "stage=psa model.stripes=3"])
def test_a_transformer_from_a_file_trains_and_its_model_stands_alone(job, train, tmp_path):
    saved("test_vit", file := tmp_path / "w.safetensors")  # at another image size than the job's
    backbone = "name=test_vit", "depth=null", f"file={file}"
    folder = train(*job.split(), *(f"model.backbone.{setting}" for setting in backbone))
    file.unlink()
    assert 0 < metrics(folder)["mAP"] <= 1
    vectors = vehreid.load(folder / "model.safetensors").embed([blotches(0), blotches(1)])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1])
    assert not np.allclose(*vectors)
