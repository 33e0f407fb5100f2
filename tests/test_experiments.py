from importlib.resources import files

import numpy as np
import pytest
import yaml
from PIL import Image

from experiments.attention_faces import face_cover, shares
from experiments.shifted_camera import Camera, draw_cameras, measure
from experiments.tables import PUBLISHED, main, verdict
from tests.jobs import TINY, metrics
from vehreid.data.synthetic import FRONT, SIDE
from vehreid.report.samples import Interval
from vehreid.viewpoints import VIEWPOINTS


@pytest.mark.parametrize("table", PUBLISHED)
def test_a_table_sweeps_the_rows_that_it_prints(table):
    sweep = yaml.safe_load(files("vehreid.conf.experiment").joinpath(f"{table}.yaml").read_text())
    assert sweep["hydra"]["sweeper"]["params"]["ablation"].split(",") == list(
        PUBLISHED[table]["rows"]
    )


def test_one_command_runs_a_table_and_prints_ours_beside_the_papers(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["tables", "vami_table3", "seed=0", *TINY])
    main()
    scores = metrics(next(tmp_path.glob("outputs/*spatio_temporal*")))
    plain, fused = (
        [c.strip() for c in row.split("|")[1:4]] for row in capfd.readouterr().out.splitlines()[2:4]
    )
    assert plain == ["VAMI", "50.13 / 77.03", f"{100 * scores['mAP']:.1f}"]
    assert fused == ["VAMI + STR", "61.32 / 85.92", f"{100 * scores['post_processed']['mAP']:.1f}"]


@pytest.mark.parametrize(
    ("claim", "low", "high", "expected"),
    [
        ("worse", -0.05, -0.01, "held"),
        ("worse", -0.03, 0.01, "unclear"),
        ("worse", -0.005, 0.005, "not held"),
        ("better", -0.05, -0.01, "not held"),
        ("better", 0.001, 0.002, "held"),
    ],
)
def test_verdicts(claim, low, high, expected):
    assert verdict(claim, Interval((low + high) / 2, low, high)) == expected


def test_the_share_of_attention_on_the_shared_face():
    mask = np.zeros((8, 8), np.uint8)
    mask[:4, :2], mask[4:] = FRONT, SIDE  # half of the first cell, and both lower cells
    on_first_cell = np.zeros((5, 5, 2, 2))
    on_first_cell[..., 0, 0] = 1
    attended, uniform = shares(on_first_cell, np.stack(5 * [face_cover(mask, 2, 2)]), np.arange(5))

    own = VIEWPOINTS.index("front_side")
    assert attended[own].tolist() == [0.5, 0.5, 0, 0, 0]
    assert uniform[own].tolist() == [0.125, 0.625, 0.5, 0.5, 0]


def test_a_made_up_camera_changes_grey_by_its_stated_stops():
    for number, camera in enumerate(draw_cameras(seed=0)):
        photo = np.array(camera.photograph(Image.new("RGB", (30, 20), (100, 100, 100))))
        stops = 2.2 * np.log2(photo.mean(axis=(0, 1)) / 100)
        assert stops.mean() == pytest.approx((-1) ** number, abs=0.03)
        assert np.linalg.norm(stops - stops.mean()) == pytest.approx(0.7, abs=0.03)


def test_swapping_a_camera_for_its_double_leaves_the_jobs_score(train):
    job = train("stage=psa")
    real, same, blind = measure(job, "test", [Camera(np.full(3, g), np.eye(3)) for g in (1, 0)])
    assert [real, same] == pytest.approx(2 * [metrics(job)["mAP"]])
    assert blind != pytest.approx(real)
