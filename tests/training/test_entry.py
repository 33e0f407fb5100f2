"""The ways into a job: from Python, from a saved config, and with paths as people type them."""

import gc
import json
import re
import subprocess
import sys
import weakref

import pytest
import yaml
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from pytorch_lightning import Trainer

import vehreid
from tests.jobs import RUN, TINY, make_job, make_runner, model_bits, statuses
from tests.training.test_own_parts import NETWORK
from tests.training.test_pipeline import brute_force_map
from vehreid.training.entry.arguments import completed
from vehreid.training.stage.base import Stage


def test_train_returns_the_job_and_leaves_a_callers_hydra_alone(tmp_path):
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        callers = GlobalHydra.instance().hydra
        job = vehreid.train(*TINY, *NETWORK, f"output_dir={tmp_path / 'job'}")
        assert GlobalHydra.instance().hydra is callers
    query = make_runner().table.dataset.query
    assert job.folder == tmp_path / "job"
    expected = brute_force_map(job.model.embed(query.path.tolist()), query)
    assert job.metrics["mAP"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("stage", ["fnet", "adversarial"])
def test_the_parts_train_and_score_under_a_default_trainer(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("vehreid.training.loading.datamodule.SCORING_BATCH", {"cpu": 16})
    parts = vehreid.setup(*TINY, f"stage={stage}")
    trainer = Trainer(max_epochs=1, accelerator="cpu", callbacks=parts.callbacks)
    trainer.fit(parts.module, datamodule=parts.datamodule)
    parts.save_model("mine.safetensors")

    val = make_runner().table.dataset.val
    expected = brute_force_map(
        vehreid.load("mine.safetensors", "cpu").embed(val.path.tolist()), val
    )
    assert trainer.logged_metrics["val_mAP"].item() == pytest.approx(expected, abs=5e-3)
    assert vehreid.load("mine.safetensors").header.trained_on.files


def test_a_saved_config_runs_again_from_anywhere(train, tmp_path):
    original = train("stage=attention", "model.attention.steps=3")
    saved = yaml.safe_load((original / "config.yaml").read_text())
    for settings in saved["stages"].values():  # as release 0.2.0 wrote it
        del settings["_target_"]
    del saved["keep"], saved["experiment"]
    (tmp_path / "job").mkdir()
    (tmp_path / "job/config.yaml").write_text(yaml.safe_dump(saved | {"logger": {"name": "csv"}}))

    overrides = "-m", "output_dir=again", "stage.epochs=2,1"
    subprocess.run(
        [*RUN, "--config-path", "job", "--config-name", "config", *overrides],
        cwd=tmp_path,
        check=True,
    )
    shorter, same = sorted(tmp_path.glob("again/*"))
    assert statuses(same) == {"fnet": "reused", "attention": "reused"}
    assert model_bits(same) == model_bits(original) != model_bits(shorter)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["again", "job"]
    assert yaml.safe_load((same / "config.yaml").read_text())["output_dir"] is None


@pytest.mark.parametrize(
    "name", ["données", "cars (2024)", "2024_01", "a=b", "車", "it's", "a,b", "[x]", "1e3", "true"]
)
def test_a_path_is_taken_as_typed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for typed in (name, json.dumps(name, ensure_ascii=False)):
        assert make_job("dataset=custom", f"dataset.root={typed}").dataset.root == tmp_path / name


def test_paths_can_be_swept_and_other_values_are_shown_their_quotes():
    assert completed(["-m", "dataset.root=a,é"]) == ["-m", "dataset.root=a,'é'"]
    assert make_job("output_dir=null").output_dir is None
    with pytest.raises(vehreid.InputError, match=re.escape("logger.project='é (1)'")):
        make_job("logger=wandb", "logger.project=é (1)")


def test_a_failed_job_of_a_sweep_leaves_nothing_alive(tmp_path, monkeypatch):
    from vehreid import run

    stages, alive = [], []

    def on_train_start(stage):
        alive.append([earlier() is not None for earlier in stages])
        stages.extend(map(weakref.ref, [stage, stage.trainer.datamodule.source]))
        if len(alive) == 1:
            raise OSError("failed")

    monkeypatch.setattr(Stage, "on_train_start", on_train_start, raising=False)
    monkeypatch.setattr("vehreid.training.launch.worker.enforce_stops", lambda: None)
    monkeypatch.setattr("vehreid.training.launch.worker.keep_freed_memory", lambda: None)
    monkeypatch.setattr("vehreid.training.chain.plan.code_digests", lambda *roots: {})
    places = f"output_dir={tmp_path}", f"cache_dir={tmp_path / 'cache'}", "hydra/hydra_logging=none"
    monkeypatch.setattr(
        sys,
        "argv",
        ["run", "-m", *TINY, *places, "hydra/job_logging=none", "stage=fnet", "seed=0,1,2"],
    )
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    gc.disable()
    try:
        with pytest.raises(run.JobFailedError):
            run.train()
    finally:
        gc.enable()
    assert alive == [[], [False] * 2, [False] * 4]
