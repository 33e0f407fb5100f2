"""Job folders that releases 0.1.0 and 0.2.0 wrote still compare and report.

Each release swept `stage=psa size=tiny stage.lr=0.002,0.05` on the images in old_jobs/cars. Only
the first job of each sweep keeps its model file.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.cli.calling import call
from tests.jobs import metrics
from tests.report.pages import Page, content, run, text
from vehreid.data.records import Dataset, Records
from vehreid.report import old_scoring

STORED = Path(__file__).parent / "old_jobs"


@pytest.fixture(params=["0.1.0", "0.2.0"])
def sweep(request):
    return STORED / request.param


def test_they_compare_and_validation_chooses(sweep, tmp_path):
    first, second = map(metrics, sorted(sweep.iterdir()))
    rows = json.loads(call("compare", sweep, "--json").out)
    assert [row["settings"] for row in rows] == [{"stages.psa.lr": lr} for lr in (0.002, 0.05)]
    assert rows[1]["mAP"]["difference"] == pytest.approx(second["mAP"] - first["mAP"])
    scores = [first["val_mAP"], second["val_mAP"]]
    assert [row["best"] for row in rows] == [score == max(scores) for score in scores]
    page = Page(run(sweep, "--output", tmp_path / "sweep.html")["path"])
    assert len(page["figures"].findall(".//img")) == 2


def test_a_job_gets_its_whole_report(sweep, tmp_path):
    job = min(sweep.iterdir())
    result = run(job, "--root", STORED / "cars", "--output", tmp_path / "job.html")
    page = Page(result["path"])
    assert result["warnings"] == []
    by_camera = [float(row[3]) for row in page.rows("cameras")[1:]]
    assert sum(by_camera) / 2 == pytest.approx(100 * metrics(job)["mAP"], abs=0.06)
    loss = next(page["training"].iter("figure"))
    assert text(loss) == "Loss"
    assert b"triplet" in content(loss.find("img"))
    assert b"attended_cells" not in content(loss.find("img"))


def test_they_are_neither_averaged_nor_paired_with_later_jobs(sweep, tmp_path):
    old = min(sweep.iterdir())
    later = shutil.copytree(old, tmp_path / "later")
    (later / "metrics.json").write_text(json.dumps(metrics(old) | {"data": "digest"}))
    _, out, err = call("compare", old, later, "--json")
    assert [row["mAP"]["difference"] for row in json.loads(out)] == [None, None]
    assert "own video frames" in err


@pytest.mark.parametrize(("cameras", "warned"), [("1122", False), (["", "", "", ""], True)])
def test_a_score_that_counted_a_querys_own_track_is_noticed(cameras, warned):
    records = Records.from_columns([*"abcd"], [*"vvvv"], camera=[*cameras], track=[*"xxyy"])
    test_set = Dataset("custom", records[:0], records[:0], records, records)
    assert bool(old_scoring.warnings(test_set, "image_to_image")) == warned
