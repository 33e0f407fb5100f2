"""The store answers with a stored stage exactly when nothing that could change it has changed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import timm
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.jobs import STAGES, VAMI_STAGES, make_runner, model_bits, statuses, trained
from tests.training.stripes import write_stripes
from tests.trees import TREES
from vehreid.errors import InputError
from vehreid.methods.vami.stages.fnet import FNetStage
from vehreid.training.chain.store import Entry, Store


def keys(*overrides):
    return {name: step.key for name, step in make_runner(*overrides).steps.items()}


def changed(before, after):
    return [name for name in after if after[name] != before[name]]


def test_a_job_trains_what_is_missing_and_then_reuses_it(train, tmp_path):
    cache = f"cache_dir={tmp_path}"
    first = train("stage=adversarial", cache)
    assert statuses(first) == dict.fromkeys(VAMI_STAGES[:4], "trained")
    again = train("stage=adversarial", cache)
    assert statuses(again) == dict.fromkeys(VAMI_STAGES[:4], "reused")
    assert model_bits(again) == model_bits(first)
    assert trained(train("stage=contrastive", cache)) == ["contrastive"]


def test_a_stage_does_not_depend_on_what_ran_before_it_in_the_process(train, tmp_path):
    train("stage=gr_pretrain", f"cache_dir={tmp_path}")
    assert model_bits(train(f"cache_dir={tmp_path}")) == model_bits(train())


@pytest.mark.parametrize(
    ("override", "retrained"),
    [
        ("model.generator.dropout=0.5", ["adversarial", "contrastive"]),
        ("model.attention.steps=3", ["attention", "adversarial", "contrastive"]),
        ("model.generator.width=12", ["gr_pretrain", "adversarial", "contrastive"]),
        ("stage.margin=0.5", ["contrastive"]),
        ("stages.fnet.epochs=3", VAMI_STAGES),
        ("seed=1", VAMI_STAGES),
        ("dataset.seed=1", VAMI_STAGES),
        ("dataset.val_fraction=0.2", VAMI_STAGES),
        ("trainer.precision=bf16-mixed", VAMI_STAGES),
        ("evaluation.rerank=true", []),
        ("logger=wandb", []),
    ],
)
def test_a_setting_changes_the_stages_that_depend_on_it(override, retrained):
    assert changed(keys(), keys(override)) == retrained


def test_a_changed_image_or_label_changes_every_key_but_a_move_does_not(tmp_path):
    TREES["csv"](tmp_path / "first")
    before = keys("dataset=custom", f"dataset.root={tmp_path / 'first'}")
    root = shutil.move(tmp_path / "first", tmp_path / "second")
    data = "dataset=custom", f"dataset.root={root}"
    assert keys(*data) == before

    Image.new("RGB", (24, 20), "red").save(make_runner(*data).table.paths[0])
    repainted = keys(*data)
    assert changed(before, repainted) == VAMI_STAGES

    labels = root / "labels.csv"
    labels.write_text(labels.read_text().replace("front_side", "side", 1))
    assert changed(repainted, keys(*data)) == VAMI_STAGES


def test_other_pretrained_weights_change_the_key(tmp_path):
    file, found = tmp_path / "weights.safetensors", []
    for _ in range(2):
        save_file(timm.create_model("test_resnet").state_dict(), file)
        found.append(
            keys("stage=psa", "model.backbone.pretrained=true", f"model.backbone.file={file}")
        )
    assert found[0] != found[1]


def _patched(*arguments):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("name", "retrained"),
    [
        ("methods.vami.networks.layers.LEAK", VAMI_STAGES),
        ("methods.vami.networks.generator.Generator.forward", STAGES[2:5]),
        ("methods.psa.stage.PsaStage.training_step", ["psa"]),
        ("methods.unlabelled.travel.FEWEST_TRIPS", ["unlabelled"]),
        ("scoring.standardising.CameraStatistics.apply", ["unlabelled"]),
        ("training.loading.augment.erase", STAGES),
        ("data.images.decode", STAGES),
        ("scoring.rerank.RerankedDistances.matrix", []),
        ("report.tables.print_job", []),
    ],
)
def test_a_patch_changes_the_stages_that_run_it(monkeypatch, name, retrained):
    def of_all_stages():
        return keys() | keys("stage=psa") | keys("stage=baseline") | keys("stage=unlabelled")

    before = of_all_stages()
    monkeypatch.setattr(f"vehreid.{name}", 0.1 if name.rpartition(".")[2].isupper() else _patched)
    assert changed(before, of_all_stages()) == retrained


def test_the_plan_says_how_a_stage_differs_from_the_nearest_stored(train, tmp_path, capsys):
    train("stage=adversarial", f"cache_dir={tmp_path}")
    capsys.readouterr()
    train("stage=adversarial", f"cache_dir={tmp_path}", "model.generator.dropout=0.5")
    plan = capsys.readouterr().err
    assert "gr_pretrain  reuse" in plan
    assert "differs in model.generator.dropout 0.3 -> 0.5)" in plan


def test_retrain(train, tmp_path):
    cache = f"cache_dir={tmp_path}"
    train("stage=attention", cache)
    assert trained(train("stage=attention", cache, "retrain=attention")) == ["attention"]


def test_a_stage_built_on_other_upstream_weights_is_not_reused(tmp_path):
    store = Store(tmp_path)
    assert store.entry("attention", "key", ["one"]) != store.entry("attention", "key", ["other"])


def test_start_from_a_model_file(train):
    source = train("stage=fnet", "seed=5") / "model.safetensors"
    stage, _ = (runner := make_runner("stage=fnet", f"stage.start_from={source}")).set_up(
        runner.steps["fnet"]
    )
    weights = {key: value.numpy().tobytes() for key, value in stage.model.state_dict().items()}
    assert weights == model_bits(source.parent)
    assert runner.steps["fnet"].key != keys("stage=fnet")["fnet"]
    with pytest.raises(InputError, match="has no generator"):
        make_runner("stage=adversarial", f"stage.start_from={source}")


def test_a_patched_stage_is_trained_unless_it_is_kept(train, tmp_path, monkeypatch, capsys):
    job = "stage=attention", f"cache_dir={tmp_path}"
    before, step = train(*job), FNetStage.training_step
    monkeypatch.setattr(FNetStage, "training_step", lambda self, batch: 2 * step(self, batch))
    kept = train(*job, "keep=fnet")
    assert trained(kept) == []
    assert model_bits(kept) == model_bits(before)

    capsys.readouterr()
    assert trained(train(*job)) == ["fnet", "attention"]
    assert "keep=fnet reuses" in (plan := capsys.readouterr().err)
    assert "differs in code FNetStage" in plan


def test_the_stages_of_release_0_2_0_can_be_kept(train, tmp_path):
    """They are from `stage=attention size=tiny`, on the same data."""
    stored = shutil.copytree(Path(__file__).with_name("stages_0_2_0"), tmp_path / "stages")
    data = "dataset=custom", f"dataset.root={write_stripes(tmp_path / 'data')}"
    job = train("stage=attention", *data, f"cache_dir={tmp_path}", "keep=attention")
    assert statuses(job) == {"fnet": "reused", "attention": "reused"}
    weights = {}
    for file in stored.glob("*/result.safetensors"):
        weights |= {name: value.numpy().tobytes() for name, value in load_file(file).items()}
    assert model_bits(job).items() <= weights.items()

    file.write_bytes(file.read_bytes()[:-4] + b"four")
    with pytest.raises(InputError, match="damaged"):
        Entry(file.parent).read()


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, vehreid, vehreid.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "numpy", "faiss", "hydra", "wandb"} & set(loaded.stdout.split())
