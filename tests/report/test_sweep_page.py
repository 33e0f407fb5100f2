from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from tests.cli.calling import call
from tests.report.made_up import EASE, write_job
from tests.report.pages import Page, content, report, text
from vehreid.report import charts


def panels(page):
    return {text(panel.find("figcaption")): panel for panel in page["figures"].iter("figure")}


def cells(table):
    return [[text(cell) for cell in row] for row in table.iter("tr")]


def shown(mean, chosen=False):
    """With one seed and one query a vehicle, the interval is Student's."""
    low, high = stats.ttest_1samp(mean + EASE, 0).confidence_interval()
    return f"{'★ ' * chosen}{100 * mean:.1f} {100 * low:.1f} to {100 * high:.1f}"


def test_two_settings_make_heat_maps_and_validation_places_the_star(tmp_path):
    for k, n in product([1, 2], [5, 10, 20]):
        settings = {"model.k": k, "model.n": n, "stages.mine.copy_of_n": n}
        if (k, n) != (1, 10):
            write_job(tmp_path / f"{k}-{n}", settings, val=k / 5 + n / 100, test=0.7 - k * n / 100)
    validation, test = (panel.find("table") for panel in panels(report(tmp_path)).values())
    assert cells(validation) == [
        ["", "5", "10", "20"],
        ["1", shown(0.25), "-", shown(0.4)],
        ["2", shown(0.45), shown(0.5), shown(0.6, chosen=True)],
    ]
    assert cells(test)[1:] == [
        ["1", shown(0.65), "-", shown(0.5)],
        ["2", shown(0.6), shown(0.5), shown(0.3, chosen=True)],
    ]


def test_one_number_makes_a_curve_of_the_means_over_seeds(tmp_path, monkeypatch):
    drawn, draw = [], charts.sweep_chart
    monkeypatch.setattr(charts, "sweep_chart", lambda *given: drawn.append(given) or draw(*given))
    for (lr, val), seed in product({0.1: 0.3, 1e-05: 0.4, 0.001: 0.6}.items(), [0, 1]):
        write_job(tmp_path / f"{lr}-{seed}", {"stages.mine.lr": lr}, seed=seed, val=val + seed / 10)
    write_job(tmp_path / "debug", {"stages.mine.lr": 5}, val=0.75, debug=["max_steps"])
    page = report(tmp_path)
    values, scores, chosen, joined = drawn[0]
    assert (values, chosen, joined) == ([1e-05, 0.001, 0.1], [False, True, False], True)
    assert np.array(scores)[:, 0] == pytest.approx([0.45, 0.65, 0.35])
    assert "1e-05 0.001 0.1" in text(ElementTree.fromstring(content(page.root.find(".//img"))))
    assert "debug runs" in text(page.root.find(".//*[@role='alert']"))


def test_a_third_setting_gets_a_heat_map_for_each_value(tmp_path):
    for k, n, pool in product([1, 2, 3], [1, 2, 3], ["max", "mean"]):
        settings = {"model.k": k, "model.n": n, "model.pool": pool}
        write_job(tmp_path / f"{k}{n}{pool}", settings, val=0.3 + k * (pool == "mean") / 10)
    panel = panels(report(tmp_path))["Validation mAP on cars"]
    assert [text(name) for name in panel.iter("h3")] == ["model.pool=max", "model.pool=mean"]
    assert [cells(table)[2][1] for table in panel.iter("table")] == [shown(0.3), shown(0.5)]


def test_a_random_search_gets_a_chart_for_each_setting(tmp_path):
    for job, (a, b) in enumerate(np.random.default_rng(0).random((5, 2)).tolist()):
        write_job(tmp_path / str(job), {"model.a": a, "model.b": b, "model.c": job > 2}, val=a)
    panel = panels(report(tmp_path))["Validation mAP on cars"]
    assert [text(name) for name in panel.iter("p")] == ["model.a", "model.b"]
    assert [row[0] for row in cells(panel)] == 3 * ["model.c=False"] + 2 * ["model.c=True"]


def test_a_name_stands_for_the_settings_that_it_brings_and_stays_text(tmp_path):
    names = ["<script>\x1b[2J", "small"]
    for number, name in enumerate(names):
        settings = {"size": name, "stages.mine.epochs": number}
        write_job(tmp_path / "jobs" / str(number), settings, val=0.3 + number / 10)
    assert call("compare", tmp_path / "jobs", "--html", tmp_path / "page.html").code == 0
    page = Page(tmp_path / "page.html")
    assert [row[:2] for row in cells(panels(page)["Validation mAP on cars"])] == [
        ["size=<script>\\x1b[2J", shown(0.3)],
        ["size=small", shown(0.4, chosen=True)],
    ]
    assert page.root.find(".//script") is None


def test_different_test_sets_share_no_chart_and_nothing_is_starred(tmp_path):
    for lr, test_set in product([1, 2], "xy"):
        given = {"val": None, "test": lr / 4, "test_set": test_set, "further": {"depot": 0.5}}
        write_job(tmp_path / f"{lr}{test_set}", {"stages.mine.lr": lr}, **given)
    page = report(tmp_path)
    assert sorted(panels(page)) == [
        "Test mAP on cars, set A",
        "Test mAP on cars, set B",
        "Test mAP on depot",
    ]
    assert "No row is chosen" in text(page["choice"]) and "★" not in text(page.root)
