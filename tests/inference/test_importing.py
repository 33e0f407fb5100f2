"""Networks as other programs export them, against the same arithmetic in NumPy."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import vehreid
from tests.cli.calling import call
from vehreid.errors import InputError
from vehreid.inference.header import Header
from vehreid.inference.trained_on import TrainedOn, pack
from vehreid.models.imported import ImportedArchitecture

RANDOM = np.random.default_rng(0)
SIZE = (16, 20)
WEIGHTS = (RANDOM.normal(size=(8, 3, *SIZE)) / 30).astype(np.float32)
PIXELS = RANDOM.integers(256, size=(7, *SIZE, 3), dtype=np.uint8)
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
RAW = {"scale": 255, "mean": 0, "std": 1}
node = helper.make_node


def tensor(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def network(
    shape=("n", 3, *SIZE), first=None, last=None, outputs=("embeddings",), opset=13, **more
):
    """A convolution over the whole image and tanh. Its names are those of an export, to clash."""
    nodes = [
        *(first or [node("Identity", ["images"], ["x"])]),
        node("Conv", ["x", "weights"], ["sums"]),
        node("Tanh", ["sums"], ["y"]),
        *(last or [node("Flatten", ["y"], ["embeddings"])]),
    ]
    inputs = [tensor("images", shape, more.pop("kind", TensorProto.FLOAT)), *more.pop("inputs", [])]
    constants = [numpy_helper.from_array(v, k) for k, v in {"weights": WEIGHTS, **more}.items()]
    if opset < 9:
        inputs += [tensor(each.name, each.dims, each.data_type) for each in constants]
    graph = helper.make_graph(nodes, "theirs", inputs, list(map(tensor, outputs)), constants)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=3 if opset < 9 else 8)


def expected(images):
    vectors = np.tanh(np.einsum("nhwc,dchw->nd", images, WEIGHTS))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


NORMALISED = expected((PIXELS / 255 - IMAGENET["mean"]) / IMAGENET["std"])
BRANCH = helper.make_graph([node("Flatten", ["y"], ["flat"])], "branch", [], [tensor("flat")])
TO_FLOAT = node("Cast", ["images"], ["x"], to=TensorProto.FLOAT)
TWO_VECTORS = {
    "last": [node("Flatten", ["y"], ["embeddings"]), node("Neg", ["embeddings"], ["logits"])],
    "outputs": ["logits", "embeddings"],
}
LIKE_FAST_REID = {
    "shape": (3, 3, *SIZE),
    "first": [node("Sub", ["images", "mean"], ["less"]), node("Div", ["less", "std"], ["x"])],
    **{k: 255 * np.float32(v).reshape(1, 3, 1, 1) for k, v in IMAGENET.items()},
}


@pytest.fixture
def imported(tmp_path):
    def of(model, name="ours.onnx", **settings):
        onnx.save(model, tmp_path / "theirs.onnx")
        vehreid.import_onnx(tmp_path / "theirs.onnx", tmp_path / name, **IMAGENET | settings)
        return vehreid.load(tmp_path / name)

    return of


FORMS = {
    "plain": ({}, {}),
    "batch of 1": ({"shape": (1, 3, *SIZE)}, {}),
    "batch of 3, normalising itself": (LIKE_FAST_REID, RAW),
    "any size": ({"shape": ("n", 3, "h", "w")}, {"size": SIZE}),
    "no shape": ({"shape": None}, {"size": SIZE}),
    "batch of 1 built in": (
        {"last": [node("Reshape", ["y", "row"], ["embeddings"])], "row": np.array([1, -1])},
        {},
    ),
    "channels last": (
        {
            "shape": ("n", *SIZE, 3),
            "first": [node("Transpose", ["images"], ["x"], perm=[0, 3, 1, 2])],
        },
        {},
    ),
    "a 1x1 map beside a larger one": ({"outputs": ["x", "y"]}, {}),
    "squeezed": ({"last": [node("Squeeze", ["y"], ["embeddings"])]}, {}),
    "two vectors": (TWO_VECTORS, {"embedding": "embeddings"}),
    "a branch": (
        {
            "last": [node("If", ["yes"], ["embeddings"], then_branch=BRANCH, else_branch=BRANCH)],
            "yes": np.array(True),
        },
        {},
    ),
    "float16": ({"kind": TensorProto.FLOAT16, "first": [TO_FLOAT]}, {}),
    **{f"opset {opset}": ({"opset": opset}, {}) for opset in (6, 7, 9, 18)},
}


@pytest.mark.parametrize("form", FORMS)
def test_an_import_embeds_as_the_network_does_at_any_batch_size(imported, form):
    graph, settings = FORMS[form]
    model = imported(network(**graph), **settings)
    limit = 2e-3 if form == "float16" else 1e-5
    for batch_size in (1, 2, 64):
        np.testing.assert_allclose(
            model.embed(PIXELS, batch_size=batch_size), NORMALISED, atol=limit
        )
    assert model.embed([]).shape == (0, 8)
    onnx.checker.check_model(model.path)


def test_bgr_takes_the_mean_in_the_networks_order(imported):
    model = imported(network(), bgr=True, scale=255, mean=(104, 117, 123), std=58)
    images = (PIXELS[..., ::-1] - np.array([104, 117, 123])) / 58
    np.testing.assert_allclose(model.embed(PIXELS), expected(images), atol=1e-5)


def test_whole_numbers_arrive_unchanged(imported):
    first = [
        node("Cast", ["images"], ["floats"], to=TensorProto.FLOAT),
        node("Div", ["floats", "white"], ["x"]),
    ]
    model = imported(network(kind=TensorProto.UINT8, first=first, white=np.float32(255)), **RAW)
    np.testing.assert_allclose(model.embed(PIXELS), expected(PIXELS / 255), atol=1e-5)


def test_weights_in_another_file_are_taken_in(tmp_path):
    theirs, ours = tmp_path / "theirs.onnx", tmp_path / "ours.onnx"
    onnx.save(network(), theirs, save_as_external_data=True, location="weights.bin")
    vehreid.import_onnx(theirs, ours, **IMAGENET)
    (tmp_path / "weights.bin").unlink()
    np.testing.assert_allclose(vehreid.load(ours).embed(PIXELS), NORMALISED, atol=1e-5)
    with pytest.raises(InputError, match=r"(?s)other files cannot be read.*weights\.bin"):
        vehreid.import_onnx(theirs, tmp_path / "again.onnx", **IMAGENET)


def test_a_gallery_knows_an_import_by_its_weights_and_preprocessing(imported, tmp_path):
    first, again = imported(network()), imported(network(), "again.onnx")
    others = (
        imported(network(), "bgr.onnx", bgr=True),
        imported(network(weights=-WEIGHTS), "-.onnx"),
    )
    vehreid.Gallery(tmp_path / "gallery", first.path)
    vehreid.Gallery(tmp_path / "gallery", again.path)
    for other in others:
        with pytest.raises(InputError, match="another model"):
            vehreid.Gallery(tmp_path / "gallery", other.path)


def test_an_export_that_was_changed_keeps_the_record_of_its_training_images(imported):
    trained_on = TrainedOn(files=pack(np.arange(3, dtype=np.uint64)))
    architecture = ImportedArchitecture(image_size=SIZE, bgr=False, **RAW)
    model, header = network(), Header(kind="imported", model=architecture, trained_on=trained_on)
    helper.set_model_props(model, {"vehreid": header.to_json()})
    assert imported(model).header.trained_on == trained_on


LESS_THE_BATCH_MEAN = [
    node("ReduceMean", ["y"], ["average"], axes=[0]),
    node("Sub", ["y", "average"], ["embeddings"]),
]


@pytest.mark.parametrize(
    ("graph", "settings", "message"),
    [
        (LIKE_FAST_REID, {}, "normalises its images itself. Give --scale 255 --mean 0 --std 1"),
        (LIKE_FAST_REID, {"mean": 0, "std": 1}, "Give --scale 255"),
        (LIKE_FAST_REID, {"scale": 255, "mean": 124, "std": 58}, "--mean 0 --std 1"),
        ({"kind": TensorProto.UINT8, "first": [TO_FLOAT]}, {}, "whole numbers"),
        ({}, {"mean": 124}, "give a scale of 255"),
        ({}, {"scale": 255}, "give a scale of 1"),
        ({}, {"std": 0}, "std.*greater than 0"),
        ({}, {"mean": (0.5, 0.5)}, "one for each of the three channels"),
        ({}, {"mean": float("nan")}, "finite"),
        ({}, {"size": (20, 16)}, "its images are 16x20"),
        ({"shape": ("n", 3, "h", "w")}, {}, "Give --size"),
        ({"shape": ("n", 3, "h", "w")}, {"size": (16, 16)}, r"fails on an input of \[1, 3, 16, 16"),
        ({"inputs": [tensor("camera", ["n"])]}, {}, "one batch of colour images.*camera"),
        ({"shape": ("n", 1, *SIZE), "weights": WEIGHTS[:, :1]}, {}, "colour images"),
        (TWO_VECTORS, {}, r"--embedding must name.*logits \[1, 8\], embeddings"),
        ({}, {"embedding": "features"}, "--embedding must name"),
        ({"outputs": ["x"]}, {}, "no output is one vector"),
        ({"weights": 0 * WEIGHTS}, {}, "the same for every image"),
        ({"weights": np.nan * WEIGHTS}, {}, "not finite"),
        ({"last": LESS_THE_BATCH_MEAN}, {}, "training mode"),
        ({"last": [node("Mystery", ["y"], ["embeddings"])]}, {}, "cannot open it.*Mystery"),
    ],
)
def test_what_cannot_work_is_refused(imported, tmp_path, graph, settings, message):
    with pytest.raises(InputError, match=f"(?s)theirs.onnx cannot be imported: .*{message}"):
        imported(network(**graph), **settings)
    assert [path.name for path in tmp_path.iterdir()] == ["theirs.onnx"]


def test_files_that_are_not_foreign_networks_are_refused(imported, tmp_path):
    ours, theirs, new = imported(network()).path, tmp_path / "theirs.onnx", tmp_path / "new.onnx"
    with pytest.raises(InputError, match="`vehreid import`"):
        vehreid.load(theirs)
    with pytest.raises(InputError, match="exists already"):
        vehreid.import_onnx(theirs, theirs, **IMAGENET)
    with pytest.raises(InputError, match="takes it as it is"):
        vehreid.import_onnx(ours, new, **IMAGENET)
    for content in (b"", b"PK\3\4 a checkpoint", theirs.read_bytes()[:9000]):
        theirs.write_bytes(content)
        with pytest.raises(InputError, match="not an ONNX file"):
            vehreid.import_onnx(theirs, new, **IMAGENET)


def test_the_commands_import_and_then_score_with_a_note(tmp_path):
    theirs, ours = tmp_path / "theirs.onnx", tmp_path / "ours.onnx"
    onnx.save(network(("n", 3, "h", "w")), theirs)
    options = "--mean", "[0.485, 0.456, 0.406]", "--std", "0.229,0.224,0.225", "--size"
    assert "HEIGHTxWIDTH" in call("import", theirs, ours, *options, "large").err
    outcome = call("import", theirs, ours, *options, "16x20", "--json")
    assert json.loads(outcome.out)["difference"] < 1e-5

    ids, cameras = "aabbcca", "1212123"
    rows = ["path,vehicle_id,camera,split"]
    for number, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
        rows.append(f"{number}.png,{ids[number]},{cameras[number]},test")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    outcome = call("evaluate", ours, "--root", tmp_path, "--cache-dir", tmp_path / "c", "--json")
    labels = map(list, (ids, ids, cameras, cameras))
    scores = json.loads(outcome.out)
    assert scores["mAP"] == pytest.approx(vehreid.evaluate(NORMALISED, NORMALISED, *labels).mAP)
    assert scores["training_images_known"] is False
    assert "no record of its training images" in outcome.err
