import csv
import io
import json
import shutil

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from tests.jobs import metrics
from vehreid.cli import app
from vehreid.errors import InputError
from vehreid.report.comparison import paired_interval, read_groups
from vehreid.report.comparison_table import to_latex, to_markdown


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
    shown = f"{100 * scores[1].mean():.1f}"
    assert f"{shown} ±" in compare(*jobs)
    assert rf"{shown} $\pm$" in compare(*jobs, "--format", "latex")


def test_other_test_vehicles_get_no_paired_interval(jobs, train):
    _, other = json.loads(compare(jobs[0], train("stage=fnet", "dataset.seed=1"), "--json"))
    assert other["settings"] == {"dataset.seed": 1}
    assert other["mAP"]["difference"] is None


def test_an_ablation_stands_for_its_own_settings_and_hides_no_others(train):
    groups = read_groups([train("ablation=vami"), train("ablation=pointwise", "stage.lr=0.01")])
    assert [group.label for group in groups] == [
        {"ablation": "vami", "stages.contrastive.lr": 0.002},
        {"ablation": "pointwise", "stages.contrastive.lr": 0.01},
    ]


@pytest.mark.parametrize("file", ["config.yaml", "metrics.json", "by_vehicle.json"])
def test_a_damaged_job_is_named(jobs, tmp_path, file):
    copy = shutil.copytree(jobs[0], tmp_path / "copy")
    (copy / file).write_text("{}")
    with pytest.raises(InputError, match="copy is damaged or incomplete"):
        read_groups([copy])


def test_two_results_for_one_setting_and_seed_are_refused(jobs, tmp_path):
    impostor = shutil.copytree(jobs[1], tmp_path / "job")
    shutil.copy(jobs[0] / "config.yaml", impostor)
    with pytest.raises(InputError, match="same settings and seed"):
        read_groups([jobs[0], impostor])


@pytest.mark.parametrize("along", ["seeds", "vehicles"])
def test_with_one_source_of_noise_the_interval_is_students(along):
    sample = np.random.default_rng(0).normal(0.1, 0.2, size=6)
    gains = np.tile(sample[:, None], 9) if along == "seeds" else sample[None]
    found = paired_interval(gains, np.ones(gains.shape[1]))
    assert found[1:] == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval())


def test_the_interval_covers_the_truth():
    rng, queries = np.random.default_rng(0), np.arange(1, 41)
    covered = 0
    for _ in range(1000):
        noise = rng.normal(size=(3, 1)) / 6 + rng.normal(size=40) + rng.normal(size=(3, 40))
        found = paired_interval((0.5 + noise) * queries, queries)
        covered += found.low < 0.5 < found.high
    assert 930 < covered < 990


def test_text_stays_text():
    table = [["name"], ["a|b <i> 50%_x"]]
    assert r"a\|b \<i\> 50%\_x" in to_markdown(table)
    assert r"a\textbar{}b \textless{}i\textgreater{} 50\%\_x \\" in to_latex(table)
