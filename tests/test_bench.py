"""The benchmarks compare like with like. Nothing here asserts a speed."""

import copy
import os

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

import vehreid
from experiments.bench import plain, steps, timing
from experiments.bench.embeddings import Case, make_images, with_numpy, with_vehreid
from experiments.bench.jobs import untrained_stage, write_untrained_model
from experiments.bench.photos import write_dataset, write_photos
from experiments.bench.processes import in_own_process
from experiments.bench.table import Line, render
from tests.jobs import STAGES, make_runner


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("photos"), 60, side=40)


@pytest.mark.parametrize("name", [name for name in STAGES if name != "unlabelled"])
def test_the_plain_loop_has_the_products_loss(name, labels):
    runner = make_runner(f"stage={name}", "dataset=custom", f"dataset.root={labels}")
    for step in runner.steps.values():
        stage, data = runner.set_up(step)
        runner.weights[step.name] = stage.trained_weights()
    twin = untrained_stage(runner.job, name, runner.table.classes)
    twin.load_state_dict(copy.deepcopy(stage.state_dict()))

    plan = {key: value for key, value in next(data.plans(0)).items() if key != "chance"}
    plan |= {key: np.zeros_like(plan[key]) for key in plan if key.endswith("mirrored")}
    data.plans = lambda epoch: iter([plan])
    batch = data.on_after_batch_transfer(next(iter(data.train_dataloader())))
    examples = plain.Examples(runner.table, plain.transform_for(runner.job.model.image_size))
    rows = np.column_stack([plan[key] for key in ("rows", "view_rows") if key in plan])
    plain_batch = plain.to_batch(twin, default_collate([examples[row] for row in rows.tolist()]))

    torch.testing.assert_close(plain_batch.inputs, batch.inputs, atol=0.01, rtol=0.01)
    torch.testing.assert_close(plain_batch.real_views, batch.real_views, atol=0.01, rtol=0.01)
    losses = []
    for each, its_batch in ((stage, batch), (twin, plain_batch)):
        for module in each.modules():  # the masks of dropout depend on the memory format
            if isinstance(module, torch.nn.modules.dropout._DropoutNd):
                module.p = 0
        losses.append(steps.without_lightning(each)(its_batch).item())
    assert losses[1] == pytest.approx(losses[0], rel=0.01)


def test_the_plain_embedding_is_the_products(tmp_path):
    model = write_untrained_model(tmp_path, ["stage=psa", "size=tiny"])
    photos = write_photos(tmp_path / "photos", 5, side=40)
    expected = vehreid.load(model).embed(photos)
    np.testing.assert_allclose(plain.embedder(model)(photos), expected, atol=5e-3)


def test_plain_scoring_is_the_products():
    images = make_images(Case(30, 200, 16, vehicles=10, noise=1.5))
    assert with_numpy(*images, False) == pytest.approx(with_vehreid(*images, False))


def test_gains_are_above_one_when_ours_is_better_and_empty_columns_are_left_out():
    lines = [Line("a", "images/s", 1200, plain=400, limit=1500), Line("b", "s", 2, None, 5, 1)]
    header, _, *rows = (
        [cell.strip() for cell in row.split("|")[1:-1]] for row in render(lines).splitlines()
    )
    assert header[2:] == ["vehreid", "Plain", "Limit", "Gain on plain", "Share of limit"]
    assert rows[0][2:] == ["1,200", "400", "1,500", "3.00x", "80%"]
    assert rows[1][2:] == ["2.00", "5.00", "1.00", "2.50x", "50%"]


def test_slow_work_gets_fewer_runs():
    repeats = timing.Repeats(runs=3, patience=30)
    assert repeats.median_of(iter([9, 1, 2, 99]).__next__) == 2
    assert repeats.median_of(iter([40, 1, 1]).__next__) == 40
    assert repeats.median_of(iter([16, 20, 1]).__next__) == 18
    assert repeats.median_run(iter([(9, "a"), (1, "b"), (2, "c")]).__next__) == (2, "c")


@pytest.mark.parametrize(("step", "count"), [(0.25, 13), (8, 4)])
def test_the_stopwatch_leaves_out_the_warm_up(step, count, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(timing.time, "monotonic", lambda: clock[-1])
    watch = timing.Stopwatch(windows=3)
    clock.append(100.0)
    while not watch.tick():
        clock.append(clock[-1] + step)
    assert (len(clock) - 1, watch.rate(64)) == (count, 64 / step)


def test_a_contender_inherits_nothing_and_its_failure_is_shown(monkeypatch):
    monkeypatch.setenv("TUNED_BY_ANOTHER", "1")
    assert in_own_process(os.getenv, "TUNED_BY_ANOTHER") is None
    with pytest.raises(ChildProcessError, match="invalid literal"):
        in_own_process(int, "a word")
