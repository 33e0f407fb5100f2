import csv
import io
import json
import shutil

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from tests.cli.calling import call
from tests.jobs import metrics
from tests.report.made_up import write_job
from vehreid.cli import app
from vehreid.errors import InputError
from vehreid.report.comparison import Comparison
from vehreid.report.formats import to_latex, to_markdown
from vehreid.report.samples import interval_of_mean


def compare(*arguments):
    return CliRunner().invoke(app, ["compare", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def jobs(train):
    return [
        train("stage=fnet", f"stage.lr={lr}", f"seed={s}") for lr in (0.002, 0.01) for s in (0, 1)
    ]


def test_means_deviations_and_differences(jobs):
    baseline, other = json.loads(compare(*jobs, "--json"))
    scores = np.array([metrics(job)["mAP"] for job in jobs]).reshape(2, 2)
    assert [row["settings"] for row in (baseline, other)] == [
        {"stages.fnet.lr": x} for x in (0.002, 0.01)
    ]
    assert other["mAP"]["mean"] == pytest.approx(scores[1].mean())
    assert other["mAP"]["deviation"] == pytest.approx(scores[1].std(ddof=1))
    assert other["mAP"]["difference"] == pytest.approx((scores[1] - scores[0]).mean())
    assert other["mAP"]["low"] < other["mAP"]["difference"] < other["mAP"]["high"]

    rows = list(csv.DictReader(io.StringIO(compare(*jobs, "--format", "csv"))))
    assert float(rows[1]["mAP_low"]) == other["mAP"]["low"]
    assert other["val_mAP"]["mean"] == pytest.approx(
        np.mean([metrics(j)["val_mAP"] for j in jobs[2:]])
    )
    shown = f"{100 * scores[1].mean():.1f}"
    assert f"{shown} ±" in compare(*jobs)
    assert rf"{shown} $\pm$" in compare(*jobs, "--format", "latex")


def test_other_test_vehicles_get_no_paired_interval(jobs, train):
    _, other = json.loads(compare(jobs[0], train("stage=fnet", "dataset.seed=1"), "--json"))
    assert other["settings"] == {"dataset.seed": 1}
    assert other["mAP"]["difference"] is None


def test_an_ablation_stands_for_its_own_settings_and_hides_no_others(train):
    folders = [train("ablation=vami"), train("ablation=pointwise", "stage.lr=0.01")]
    assert [group.label for group in Comparison.read(folders).groups] == [
        {"ablation": "vami", "stages.contrastive.lr": 0.002},
        {"ablation": "pointwise", "stages.contrastive.lr": 0.01},
    ]


@pytest.mark.parametrize("file", ["config.yaml", "metrics.json", "by_vehicle.json"])
def test_a_damaged_job_is_named(jobs, tmp_path, file):
    copy = shutil.copytree(jobs[0], tmp_path / "copy")
    (copy / file).write_text("{}")
    with pytest.raises(InputError, match="copy is damaged or incomplete"):
        Comparison.read([copy])


def test_two_results_for_one_setting_and_seed_are_refused(jobs, tmp_path):
    impostor = shutil.copytree(jobs[1], tmp_path / "job")
    shutil.copy(jobs[0] / "config.yaml", impostor)
    with pytest.raises(InputError, match="same settings and seed"):
        Comparison.read([jobs[0], impostor])


@pytest.mark.parametrize("along", ["seeds", "vehicles"])
def test_with_one_source_of_noise_the_interval_is_students(along):
    sample = np.random.default_rng(0).normal(0.1, 0.2, size=6)
    gains = np.tile(sample[:, None], 9) if along == "seeds" else sample[None]
    found = interval_of_mean(gains, np.ones(gains.shape[1]))
    assert found[1:] == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval())


def test_the_interval_covers_the_truth():
    rng, queries = np.random.default_rng(0), np.arange(1, 41)
    covered = 0
    for _ in range(1000):
        noise = rng.normal(size=(3, 1)) / 6 + rng.normal(size=40) + rng.normal(size=(3, 40))
        found = interval_of_mean((0.5 + noise) * queries, queries)
        covered += found.low < 0.5 < found.high
    assert 930 < covered < 990


def test_text_stays_text():
    table = [["name"], ["a|b <i> 50%_x"]]
    assert r"a\|b \<i\> 50%\_x" in to_markdown(table)
    assert r"a\textbar{}b \textless{}i\textgreater{} 50\%\_x \\" in to_latex(table)


def rows_of(*folders):
    return json.loads(compare(*folders, "--json"))


@pytest.mark.parametrize(
    ("change", "column"),
    [
        ({"test_set": "other"}, "test set"),
        ({"data": "relabelled"}, "training data"),
        ({"code": "edited"}, "code"),
        ({"debug": ["max_steps"]}, "debug run"),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_jobs_on_other_data_or_code_are_neither_averaged_nor_paired(tmp_path, change, column, seed):
    write_job(tmp_path / "a", test=0.25)
    write_job(tmp_path / "b", test=0.75, seed=seed, **change)
    assert [(row["mAP"]["mean"], row["mAP"]["difference"]) for row in rows_of(tmp_path)] == [
        (0.25, None),
        (0.75, None),
    ]
    assert compare(tmp_path).startswith(f"| {column} ")
    assert compare(tmp_path, "--format", "csv").startswith(f"{column},")


@pytest.mark.parametrize(
    ("setting", "change"),
    [
        ({"datasets.depot.root": "/depot"}, {"data": "more"}),
        ({"stages.mine.losses.pull._target_": "ideas.Pull"}, {"code": "more"}),
        ({"model.network._target_": "ideas.Net"}, {"code": "more"}),
        ({"stages.mine.optimizer.name": "sgd"}, {}),
        ({"trainer.gradient_clip_val": 1.0}, {}),
        ({"callbacks.stop.patience": 3}, {}),
    ],
)
def test_a_setting_that_one_job_omits_is_shown_and_its_effect_paired(tmp_path, setting, change):
    write_job(tmp_path / "a", test=0.25)
    write_job(tmp_path / "b", setting, test=0.75, **change)
    plain, other = rows_of(tmp_path)
    assert (plain["settings"], other["settings"]) == (dict.fromkeys(setting), setting)
    assert other["mAP"]["difference"] == pytest.approx(0.5)


def test_hardware_and_logging_do_not_split_a_row(tmp_path):
    incidental = {"trainer.devices": [0, 2], "trainer.profiler": "simple", "logger.name": "wandb"}
    write_job(tmp_path / "a", test=0.25)
    write_job(tmp_path / "b", incidental | {"keep": ["mine"]}, test=0.75, seed=1)
    [row] = rows_of(tmp_path)
    assert (row["seeds"], row["mAP"]["mean"]) == ([0, 1], 0.5)


def test_a_part_that_is_switched_off_is_one_column(tmp_path):
    write_job(tmp_path / "a", {"model.head.width": 8, "model.head.depth": 2})
    write_job(tmp_path / "b", {"model.head": None})
    assert [row["settings"] for row in rows_of(tmp_path)] == [
        {"model.head": True},
        {"model.head": False},
    ]


def test_validation_chooses_whatever_the_test_set_says(tmp_path):
    for lr, val, test in [(1, 0.4, 0.7), (2, 0.6, 0.3), (3, 0.5, 0.5)]:
        write_job(tmp_path / str(lr), {"stages.mine.lr": lr}, val=val, test=test)
    write_job(tmp_path / "0-debug", {"stages.mine.lr": 0}, val=0.7, debug=["max_steps"])
    rows = rows_of(tmp_path)
    assert [row["best"] for row in rows] == [False, False, True, False]
    assert [row["baseline"] for row in rows] == [False, True, False, False]
    assert rows[2]["val_mAP"]["difference"] == pytest.approx(0.2)
    shown = compare(tmp_path)
    assert "Validation chooses stages.mine.lr=2, with 60.0 mAP" in shown
    assert "lead over the next row is +10.0 (" in shown


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ({"val": None}, {"val": None}, "the jobs had no validation vehicles"),
        ({}, {"val": None}, "1 of the 2 rows had no validation vehicles"),
        ({}, {"val": 0.7, "val_set": "easier"}, "do not all have the same validation set"),
        ({}, {"val": 0.7, "protocol": "camera_free"}, "do not all have the same validation set"),
    ],
)
def test_without_one_validation_set_no_row_is_chosen(tmp_path, first, second, reason):
    write_job(tmp_path / "a", **first)
    write_job(tmp_path / "b", {"stages.mine.lr": 2}, test=0.7, **second)
    _, out, err = call("compare", tmp_path, "--json")
    assert not any(row["best"] for row in json.loads(out))
    assert reason in err and reason in compare(tmp_path)


def test_the_test_set_breaks_no_tie(tmp_path):
    write_job(tmp_path / "a", test=0.3)
    write_job(tmp_path / "b", {"stages.mine.lr": 2}, test=0.7)
    assert [row["best"] for row in rows_of(tmp_path)] == [True, True]


def test_each_test_set_has_its_own_table(tmp_path):
    write_job(tmp_path / "a", test=0.5, further={"depot": 0.25})
    write_job(tmp_path / "b", {"stages.mine.lr": 2}, test=0.625, further={"depot": 0.75})
    _, row = rows_of(tmp_path)
    assert list(row["test_sets"]) == ["depot"]
    gains = row["mAP"]["difference"], row["test_sets"]["depot"]["mAP"]["difference"]
    assert gains == pytest.approx((0.125, 0.5))
    main, depot = compare(tmp_path).split("On the test set of depot:")
    assert "62.5" in main and "75.0" not in main and "75.0" in depot
    _, cells = csv.DictReader(io.StringIO(compare(tmp_path, "--format", "csv")))
    assert cells["depot/mAP_mean"] == "0.75"


def test_an_unfinished_job_is_named(tmp_path):
    write_job(tmp_path / "a")
    (write_job(tmp_path / "crashed") / "metrics.json").unlink()
    assert "1 unfinished job(s) are left out, such as crashed" in compare(tmp_path)


@pytest.mark.parametrize("output", ["markdown", "latex", "csv"])
def test_no_control_code_or_formula_reaches_a_table(tmp_path, output):
    name = "=a\x1b[2J\x9b\u202e"
    write_job(tmp_path / "a", further={name: 0.5})
    write_job(tmp_path / "b", {name: name}, val=0.7, further={name: 0.5})
    _, out, err = call("compare", tmp_path, "--format", output)
    assert "x1b" in out and (out + err).replace("\n", "").isprintable()
    if output == "csv":
        assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(out)) for cell in row)
