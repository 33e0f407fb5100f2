"""ONNX exports of every kind of model, run as another program would run them."""

import importlib
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from PIL import ImageOps

import vehreid
from tests.inference.tiny import KINDS, as_tensor, blotches, reference, write_images, write_tiny
from vehreid.errors import InputError
from vehreid.inference.onnx_model import onnxruntime, seal


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    networks = {}

    def of_kind(kind="single_view"):
        source, target = folder / f"{kind}.safetensors", folder / f"{kind}.onnx"
        if kind not in networks:
            networks[kind] = write_tiny(source, kind)
            assert vehreid.export(source, target) < 1e-4
        return networks[kind], source, target

    return of_kind


@pytest.mark.parametrize("kind", KINDS)
def test_an_export_embeds_as_the_network_does_at_any_batch_size(exported, kind):
    network, _, file = exported(kind)
    onnx.checker.check_model(file)
    assert vehreid.__path__[0].encode() not in file.read_bytes()
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    for length in (1, 3, 70):
        images = as_tensor([blotches(number) for number in range(length)]).numpy()
        (found,) = session.run(["embeddings"], {"images": images})
        np.testing.assert_allclose(found, reference(network, range(length)), atol=1e-4)


def test_load_takes_an_export(exported):
    network, source, file = exported()
    model, images = vehreid.load(file), [blotches(0), blotches(1)]
    assert model.header == vehreid.load(source).header
    np.testing.assert_allclose(model.embed(images), reference(network, [0, 1]), atol=1e-5)
    both = model.embed(images) + model.embed(map(ImageOps.mirror, images))
    expected = both / np.linalg.norm(both, axis=1, keepdims=True)
    for loaded in (model, vehreid.load(source, "cpu")):
        np.testing.assert_allclose(loaded.embed(images, mirror=True), expected, atol=1e-5)
    with pytest.raises(InputError, match="only embeds"):
        model.attention_maps(images)


def test_a_gallery_takes_its_models_export_and_then_needs_no_torch(exported, tmp_path):
    _, source, file = exported()
    paths = write_images(tmp_path / "images", range(4))
    vehreid.Gallery(tmp_path / "gallery", source).add(paths[:2])
    indexed = vehreid.Gallery(tmp_path / "gallery", file).add(paths)
    assert (indexed.added, indexed.skipped) == (2, 2)
    with pytest.raises(InputError, match="another model"):
        vehreid.Gallery(tmp_path / "gallery", exported("attentive")[2])

    script = (
        "import os, sys, vehreid\n"
        "os.environ.pop('ORT_DISABLE_TELEMETRY', None)\n"
        "(match,) = vehreid.Gallery(sys.argv[1]).search(sys.argv[2], top=1)[0].matches\n"
        "assert match.path == sys.argv[2] and match.distance < 1e-4\n"
        "assert 'torch' not in sys.modules and os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "gallery", paths[0]], check=True)


def test_an_export_that_differs_never_replaces_the_file(exported, tmp_path, monkeypatch):
    _, _, file = exported()
    module = importlib.import_module("vehreid.inference.export")
    monkeypatch.setattr(module, "_to_onnx", lambda model: file.read_bytes())
    write_tiny(tmp_path / "other.safetensors", seed=1)
    (tmp_path / "out.onnx").write_text("the old one")
    with pytest.raises(InputError, match="was not written"):
        vehreid.export(tmp_path / "other.safetensors", tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").read_text() == "the old one"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_damaged_or_newer_export_is_refused(exported, tmp_path):
    whole = exported()[2].read_bytes()
    middle = len(whole) // 2
    newer = whole.replace(b'"format_version":3', b'"format_version":4')
    for content, message in [
        (b"", "damaged"),
        (whole[:middle], "damaged"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
        (b"text" + seal(b"text"), "cannot be opened as a model"),
        (newer + seal(newer), "needs a newer vehreid"),
    ]:
        (tmp_path / "bad.onnx").write_bytes(content)
        with pytest.raises(InputError, match=message):
            vehreid.load(tmp_path / "bad.onnx")


def test_an_export_cannot_draw_on_other_files(exported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = shutil.copy(exported()[2], tmp_path / "split.onnx")
    onnx.save(onnx.load(file), file, save_as_external_data=True, location="weights.bin")
    file.write_bytes(file.read_bytes() + seal(file.read_bytes()))
    with pytest.raises(InputError, match="cannot be opened as a model"):
        vehreid.load(file)
