"""A dry run's plan. How well it foretells the time is a benchmark's business."""

import json
from itertools import count

import pytest

import vehreid
from tests.jobs import TINY, VAMI_STAGES, run_command, statuses
from vehreid.training.forecast import rehearsal


def plan(*overrides):
    return vehreid.train(*TINY, "dry_run=true", *overrides).metrics


def size(folder, pattern):
    return sum(file.stat().st_size for file in folder.glob(pattern) if file.is_file())


def test_it_stores_nothing_and_foretells_the_disk(train, tmp_path):
    places = f"cache_dir={tmp_path / 'cache'}", f"output_dir={tmp_path / 'job'}"
    wide = "model.generator.width=64", "model.fnet.features=512"  # so that weights outweigh headers
    before = plan(*places, *wide)
    assert [path.name for path in (tmp_path / "job").iterdir()] == ["plan.json"]
    assert not list(tmp_path.glob("cache/[as][rt]*/*")) and not list(
        tmp_path.glob("cache/*.partial")
    )
    assert list(before["stages"]) == VAMI_STAGES
    for stage in before["stages"].values():
        assert stage["status"] == "trained"
        assert 0 < stage["seconds"] < before["seconds"]
        assert stage["memory_bytes"] > 1e8

    assert set(statuses(train(*places, *wide)).values()) == {"trained"}
    used = (
        size(tmp_path, "cache/stages/*/*")
        + size(tmp_path, "cache/arrays/*")
        + size(tmp_path, "job/*")
    )
    assert before["disk_bytes"] == pytest.approx(used, rel=0.25)
    after = plan(*places, *wide)["stages"].values()
    assert {(stage["status"], stage["seconds"]) for stage in after} == {("reused", 0)}


def test_the_time_follows_the_epochs_that_are_left(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ticks = count()
    monkeypatch.setattr(rehearsal.Rehearsal, "_now", lambda self: float(next(ticks)))
    job = "stage=fnet", "seed=8"

    def seconds(epochs):
        return plan(*job, f"stage.epochs={epochs}")["stages"]["fnet"]["seconds"]

    # By this clock an epoch has a start, 4 steps, a checkpoint, 2 scored batches and ranking.
    short, long = seconds(10), seconds(20)
    ranking = 1 + len(vehreid.setup(*TINY, *job).datamodule.table.val) ** 2 / 47**2
    assert long - short == pytest.approx(10 * (1 + 4 + 1 + 2 + ranking))
    train(*job, "stage.epochs=10")
    assert seconds(20) == pytest.approx(short)


def test_a_sweep_counts_each_shared_stage_once(tmp_path):
    result = run_command(
        tmp_path, "-m", "dry_run=true", "stage=attention", "stage.lr=0.1,0.2", "trainer.devices=2"
    )
    assert result.returncode == 0, result.stderr
    first, second = (
        json.loads(f.read_text()) for f in sorted(tmp_path.glob("outputs/*/plan.json"))
    )
    assert [job["stages"]["fnet"]["status"] for job in (first, second)] == ["trained", "reused"]
    total = round(first["seconds"] + second["seconds"])
    assert f"2 jobs, one after another: 0:{total // 60:02}:{total % 60:02}" in result.stderr
