"""The model file alone reproduces the network, and a bad one is refused."""

import json
import pickle

import numpy as np
import pytest
import torch

import vehreid
from tests.inference.tiny import KINDS, PSA, blotches, reference, write_images, write_tiny
from vehreid.errors import InputError
from vehreid.inference.model_file import read_header, read_tensors, write_tensors


@pytest.fixture
def file(tmp_path):
    write_tiny(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_embeds_as_its_network_does(kind, tmp_path):
    expected = reference(write_tiny(tmp_path / "model.safetensors", kind), range(5))
    model = vehreid.load(tmp_path / "model.safetensors", "cpu")
    first, *paths = write_images(tmp_path, range(3))
    found = model.embed([str(first), *paths, blotches(3), np.array(blotches(4))], batch_size=2)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert model.embed([]).shape == (0, expected.shape[1])
    maps = {"attentive": 5, "multi_view": 5, "psa": 1}.get(kind, 0)
    assert model.attention_maps(first).shape[:2] == (1, maps)


def test_a_backbone_with_unsaved_buffers_loads(tmp_path):
    backbone = PSA["backbone"] | {"name": "resnetblur18"}
    network = write_tiny(tmp_path / "model.safetensors", "psa", backbone=backbone)
    found = vehreid.load(tmp_path / "model.safetensors", "cpu", exact=True).embed(blotches(0))
    np.testing.assert_allclose(found, reference(network, [0]), atol=1e-5)


@pytest.mark.parametrize("kind", ["multi_view", "psa"])
def test_a_heavy_model_runs_in_16_bits_where_they_are_native(kind, tmp_path, monkeypatch):
    expected = reference(write_tiny(file := tmp_path / "model.safetensors", kind), range(3))
    images = [blotches(number) for number in range(3)]
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    np.testing.assert_allclose(vehreid.load(file, "cpu").embed(images), expected, atol=1e-5)

    monkeypatch.setattr("vehreid.inference.torch_model.WEIGHTS_WORTH_16_BITS", 0)
    exact, fast = (vehreid.load(file, "cpu", exact).embed(images) for exact in (True, False))
    np.testing.assert_allclose(exact, expected, atol=1e-5)
    assert fast.dtype == np.float32
    assert np.linalg.norm(fast, axis=1) == pytest.approx(1, abs=1e-5)
    assert 1e-4 < np.linalg.norm(fast - expected, axis=1).max() < 0.1


def test_embed_names_an_unreadable_image_rather_than_drop_its_row(file):
    with pytest.raises(InputError, match=r"gone\.jpg: no such file"):
        vehreid.load(file).embed([blotches(0), "gone.jpg"])


def test_the_digest_follows_the_weights(file, tmp_path):
    for seed in (0, 1):
        write_tiny(tmp_path / str(seed), seed=seed)
    digests = [vehreid.load(tmp_path / name).header.digest for name in (file.name, "0", "1")]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[:-1],
        lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]),
        lambda whole: whole.replace(b'dropout\\":0.3', b'dropout\\":0.4'),
        lambda whole: (2**60).to_bytes(8, "little") + whole[8:],
        lambda whole: pickle.dumps({"weights": [1.0]}),
    ],
)
def test_a_damaged_file_is_refused(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        vehreid.load(file)


HUGE = {"width": 8192, "first_stride": 1, "features": 8192}  # terabytes, if it were built


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format_version=4, new=1), "needs a newer vehreid"),
        (lambda header, _: header.pop("format_version"), "no vehreid model header"),
        (lambda header, _: header.update(kind="other"), "knows no model of kind"),
        (lambda header, _: header.update(kind="os.system"), "--trust os"),
        (lambda header, _: header["model"].update(name="os"), "knows no method"),
        (lambda header, _: header["model"].update(image_size=[2**20, 32]), "image_size"),
        (lambda header, _: header["model"].update(fnet=HUGE), "does not hold the weights"),
        (lambda _, weights: weights.pop("fnet.view_centres"), "fnet.view_centres"),
        (lambda _, weights: weights.update(extra=torch.ones(1)), "extra"),
        (lambda _, weights: weights.update({k: v.half() for k, v in weights.items()}), "weights"),
        (
            lambda header, _: header.update(
                kind="psa", model=PSA | {"backbone": PSA["backbone"] | {"name": "hf-hub:a/b"}}
            ),
            "should match pattern",
        ),
    ],
)
def test_a_file_that_is_not_what_it_says_is_refused(file, tmp_path, change, message):
    header, weights = json.loads(read_header(file)) | {"digest": ""}, read_tensors(file)
    change(header, weights)
    write_tensors(tmp_path / "changed", weights, json.dumps(header))
    with pytest.raises(InputError, match=message):
        vehreid.load(tmp_path / "changed")


def test_an_unknown_device_is_refused(file):
    with pytest.raises(InputError, match="'abacus' cannot be used"):
        vehreid.load(file, "abacus")
