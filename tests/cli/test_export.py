"""export, and evaluate on its result."""

import json
from pathlib import Path

import pytest

from tests.cli.calling import call
from tests.inference.tiny import write_tiny
from tests.trees import write_csv


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny(tmp_path / "model.safetensors")


def test_an_export_scores_as_its_model_does():
    code, out, err = call("export", "model.safetensors", "new/model.onnx", "--json")
    assert (code, err, json.loads(out)["bytes"]) == (0, "", Path("new/model.onnx").stat().st_size)
    write_csv(Path("data"))
    original, exported = (
        json.loads(call("evaluate", model, "--root=data", "--mirror", "--json").out)
        for model in ("model.safetensors", "new/model.onnx")
    )
    assert exported["mAP"] == pytest.approx(original["mAP"])
    assert exported["post_processed"]["mAP"] == pytest.approx(original["post_processed"]["mAP"])


def test_export_never_writes_over_its_model():
    code, _, err = call("export", "model.safetensors", "model.safetensors")
    assert (code, "ends in .onnx" in err) == (1, True)
