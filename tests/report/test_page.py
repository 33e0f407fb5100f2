import csv
import io
import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.spatial.distance import pdist

import vehreid
from tests import trees
from tests.cli.calling import call
from tests.jobs import STAGES, metrics
from tests.report.pages import Page, content, report, run, text
from vehreid.data.readers import read_dataset
from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.inference.evaluation import EvaluationConfig
from vehreid.report import published, sampling
from vehreid.report.projection import features_by_title, project
from vehreid.report.queries import Queries


def train_on(train, config, *overrides):
    labels = [f"dataset.viewpoints={config.viewpoints}"] if config.viewpoints else []
    return train(f"dataset={config.name}", f"dataset.root={config.root}", *labels, *overrides)


@pytest.fixture(scope="module")
def veri(train, tmp_path_factory):
    config = trees.write_veri(tmp_path_factory.mktemp("veri"))
    job = train_on(train, config, "stage=fnet")
    return job, read_dataset(config), report(job)


def brute_force(job, data):
    """For each query's file name: its camera, its AP, and its ranking as (name, correct)."""
    embed = vehreid.load(job / "model.safetensors").embed
    gallery = list(zip(data.gallery.path, data.gallery.vehicle, data.gallery.camera, strict=True))
    vectors = dict(zip(data.gallery.path, embed(data.gallery.path.tolist()), strict=True))
    results = {}
    for path, vehicle, camera in zip(
        data.query.path, data.query.vehicle, data.query.camera, strict=True
    ):
        [query] = embed(str(path))
        kept = [row for row in gallery if row[1:] != (vehicle, camera)]
        kept.sort(key=lambda row: np.linalg.norm(vectors[row[0]] - query))
        ranking = [(Path(row[0]).name, row[1] == vehicle) for row in kept]
        ranks = [rank for rank, (_, correct) in enumerate(ranking, 1) if correct]
        precision = np.mean([hits / rank for hits, rank in enumerate(ranks, 1)])
        results[Path(path).name] = camera, precision, ranking
    return results


@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_gets_its_maps_curves_and_embedding(train, stage):
    job = train(f"stage={stage}")
    page, scores = report(job), metrics(job)
    assert page.rows("own")[0][1:3] == [f"{100 * scores[name]:.1f}" for name in ("mAP", "rank1")]
    assert [text(heading) for heading in page["training"].iter("h3")] == list(scores["stages"])
    maps = {"fnet": 0, "gr_pretrain": 0, "baseline": 0, "unlabelled": 0, "psa": 1}.get(stage, 5)
    assert len(page["attention"].findall(".//figure[@class='tile map']")) == 5 * maps
    scatters = 1 if stage in ("fnet", "attention", "psa", "baseline", "unlabelled") else 2
    assert len(page["embedding"].findall(".//img")) == scatters
    assert page["comparable"] is None and page["sampled"] is None


def test_the_attention_free_variant_says_that_it_has_no_maps(train):
    page = report(train("stage=adversarial", "model.attention=null"))
    assert "no attention" in text(page["attention"])
    assert len(page["embedding"].findall(".//img")) == 2


def test_scores_by_camera_equal_a_brute_force(veri):
    job, data, page = veri
    by_camera = defaultdict(list)
    for camera, precision, ranking in brute_force(job, data).values():
        by_camera[camera].append((ranking[0][1], precision))
    assert {row[0]: row[1:4] for row in page.rows("cameras")[1:]} == {
        camera: [str(len(own)), *(f"{100 * mean:.1f}" for mean in np.mean(own, axis=0))]
        for camera, own in by_camera.items()
    }


@pytest.mark.parametrize(("section", "extreme"), [("best", max), ("worst", min)])
def test_pictured_rankings_equal_a_brute_force(veri, section, extreme):
    job, data, page = veri
    expected, precisions = brute_force(job, data), []
    for article in page[section].iter("article"):
        tiles = list(article.iter("figure"))
        names = [tile.find("img").get("alt").partition(":")[0] for tile in tiles]
        _, precision, ranking = expected[names[0]]
        precisions.append(precision)
        assert f"AP {100 * precision:.1f}" in text(article)
        missed = [row for row in ranking[10:] if row[1]][:1]
        shown = [(name, "✓" in text(tile)) for name, tile in zip(names, tiles, strict=True)]
        assert shown[1:] == ranking[:10] + missed
        colours = ["tile right" if correct else "tile wrong" for _, correct in ranking[:10]]
        assert [tile.get("class") for tile in tiles[1:11]] == colours
    assert precisions[0] == pytest.approx(extreme(row[1] for row in expected.values()))


def test_viewpoint_pairs_have_the_query_down_the_side(veri):
    job, _, page = veri
    assert [row[1:] for row in page.rows("viewpoints")[1:]] == [
        ["-" if score is None else f"{100 * score:.1f}" for score in row.values()]
        for row in metrics(job)["by_viewpoint_pair"].values()
    ]


def test_a_query_without_a_match_does_not_shift_the_others():
    query = Records.from_columns(["q0", "q1", "q2"], ["lone", "a", "b"], camera=["x", "y", ""])
    gallery = Records.from_columns(["g0", "g1"], ["a", "b"], camera=["z", "z"])
    data = Dataset("custom", query[:0], query[:0], query, gallery)
    vectors = np.array([[9.0], [0.1], [0.2]]), np.array([[0.0], [1.0]])
    queries = Queries(data, *vectors, EvaluationConfig())
    assert queries.by_camera() == [("y", 1, 1.0, 1.0), ("", 1, 0.5, 0.0)]
    [best], [worst] = queries.best_and_worst(5)
    assert (best.query.path, worst.query.path) == ("q1", "q2")


@pytest.mark.parametrize("protocol", ["camera_free", "image_to_track", "vehicleid"])
def test_cameras_are_scored_by_the_jobs_protocol(train, protocol):
    job = train("stage=fnet", f"evaluation.protocol={protocol}", "evaluation.seed=3")
    rows = report(job).rows("cameras")[1:]
    counts, precisions = ([float(row[column]) for row in rows] for column in (1, 3))
    # A query that is sometimes drawn as the gallery weighs a little less than its count.
    tolerance = 1.5 if protocol == "vehicleid" else 0.06
    expected = pytest.approx(100 * metrics(job)["mAP"], abs=tolerance)
    assert np.average(precisions, weights=counts) == expected


def test_vehicleid_shows_one_draw_and_has_no_cameras(train, tmp_path):
    page = report(train_on(train, trees.write_vehicleid(tmp_path), "stage=fnet"))
    assert "mean of 10 draws" in text(page["scores"])
    assert "no camera labels" in text(page["cameras"])
    for article in page.root.iter("article"):
        files, vehicles = zip(
            *(i.get("alt").split()[:3:2] for i in article.iter("img")), strict=True
        )
        assert len(set(files)) == len(files) == 5 and len(set(vehicles[1:])) == 4


def test_names_stay_text_and_nothing_is_loaded(train, tmp_path):
    name = "<script>$\\frac{$ {{7}} & \"'><img src=x onerror=y>"
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "vehicle_id", "camera"])
        for shot in trees.TRAIN + trees.TEST:
            path = shot.save(tmp_path / f'<b onclick="y">{shot.number}.png')
            table.writerow([path.name, f"{name}{shot.vehicle}", f"{name}{shot.camera}"])
    page = report(train("stage=psa", "dataset=custom", f"dataset.root={tmp_path}"))

    assert all(name in text(page[section]) for section in ("cameras", "worst", "embedding"))
    assert '<b onclick="y">' in text(page["best"])
    assert "no viewpoint labels" in text(page["viewpoints"])
    for element in page.root.iter():
        assert element.tag not in ("script", "link", "iframe")
        assert not any(attribute.startswith("on") for attribute in element.keys())  # noqa: SIM118
        assert element.get("href", "#").startswith("#")
    for image in page.root.iter("img"):
        if image.get("src").startswith("data:image/svg+xml"):
            assert "script" not in text(ElementTree.fromstring(content(image)))
        else:
            Image.open(io.BytesIO(content(image))).load()
    assert "url(" not in text(page.root.find(".//style"))


@pytest.mark.parametrize(
    ("job", "methods"),
    [
        (("veri", "image_to_image", 11_579), ["fast-reid"]),
        (("veri", "image_to_track", 2_021), ["VAMI"]),
        (("veri", "camera_free", 11_579), []),
        (("veri", "image_to_image", 24), []),
        (("custom", "image_to_image", 11_579), []),
        (("vehicleid", "vehicleid", 1_600), ["VAMI", "PSA", "fast-reid"]),
    ],
)
def test_only_the_same_test_is_called_comparable(job, methods):
    scores = dict(zip(("dataset", "protocol", "gallery_size"), job, strict=True))
    comparable, others = published.beside(scores)
    assert [row.method.split()[0] for row in comparable] == methods
    assert others and not any(row in comparable for row in others)


def test_a_moved_job_and_dataset_give_the_same_findings(train, tmp_path, monkeypatch):
    job = train_on(train, trees.write_vric(tmp_path / "old"), "stage=fnet")
    before = report(job)
    moved = shutil.move(job, tmp_path / "moved")
    (tmp_path / "old").rename(tmp_path / "new")
    monkeypatch.chdir(tmp_path)

    result = run("moved")
    assert result["path"] == str(moved / "report.html")
    assert "gone" in result["warnings"][0] and "--root" in result["warnings"][0]
    without = Page(result["path"])
    assert "gone" in text(without.root.find(".//*[@role='alert']"))
    assert without["best"] is None and without.rows("own") == before.rows("own")

    assert run("moved", "--root", "new", "--output", "pages/a.html")["warnings"] == []
    assert text(Page("pages/a.html")["worst"]) == text(before["worst"])


def test_a_relative_root_is_found_from_another_directory(train, tmp_path, monkeypatch):
    trees.write_csv(tmp_path / "cars")
    monkeypatch.chdir(tmp_path)
    job = train("stage=fnet", "dataset=custom", "dataset.root=cars", "output_dir=outputs/mine")
    monkeypatch.chdir(job)
    assert run(".")["warnings"] == []


def test_a_changed_test_image_is_noticed(train, tmp_path):
    job = train_on(train, trees.write_csv(tmp_path), "stage=fnet")
    trees.TRAIN[0].save(tmp_path / "images" / f"{trees.TEST[0].number}.jpg")
    page = report(job)
    assert "changed since training" in text(page.root) and page["best"] is None


def test_a_large_test_set_is_sampled_and_says_so(veri, tmp_path):
    job, _, whole = veri
    page = report(job, "--max-images", 17, "--output", tmp_path / "page.html")
    assert "16 of the 32" in text(page["sampled"])
    assert page.rows("own") == whole.rows("own")


def test_a_sample_keeps_whole_vehicles():
    records = Records.from_columns(np.arange(50_000), np.arange(50_000) // 10)
    sample = sampling.within_budget(Dataset("custom", *[records] * 4), 1_005)
    assert np.unique(sample.gallery.vehicle, return_counts=True)[1].tolist() == [10] * 100


def test_before_is_the_fnet_jobs_embedding(train, veri):
    paths = veri[1].query.path.tolist()
    fnet, whole = (train(f"stage={s}") / "model.safetensors" for s in ("fnet", "contrastive"))
    before, _ = features_by_title(vehreid.load(whole), paths, np.empty(0)).values()
    np.testing.assert_allclose(before, vehreid.load(fnet).embed(paths), atol=1e-5)


def test_projection_recovers_a_plane():
    random = np.random.default_rng(0)
    flat = random.normal(size=(30, 2))
    points, variance_kept = project(flat @ np.linalg.qr(random.normal(size=(9, 2)))[0].T + 5)
    np.testing.assert_allclose(pdist(points), pdist(flat))
    assert variance_kept == pytest.approx(1)
    assert not project(np.ones((4, 1))).points.any()


def test_bad_input_gets_one_clear_message(veri, tmp_path):
    job = shutil.copytree(veri[0], tmp_path / "job")
    with pytest.raises(InputError, match="not the folder of a finished job"):
        run(tmp_path / "absent")
    with pytest.raises(InputError, match=r"must end in \.html"):
        run(job, "--output", job / "model.safetensors")
    with pytest.raises(InputError, match="Raise --max-images"):
        run(job, "--max-images", 1)
    (job / "metrics.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        run(job)


def test_the_page_needs_no_training_code():
    check = "import sys, vehreid.report.page; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"vehreid.training", "pytorch_lightning", "hydra"} & set(modules)


def edit_json(file, change):
    values = json.loads(file.read_text())
    change(values)
    file.write_text(json.dumps(values))


def legends(page):
    """The text in each training chart, by its title."""
    return {
        text(figure.find("figcaption")): text(ElementTree.fromstring(content(figure.find("img"))))
        for figure in page["training"].iter("figure")
    }


def test_a_method_with_names_of_its_own_gets_a_full_report(veri, tmp_path):
    job = shutil.copytree(veri[0], tmp_path / "job\x1b[2J")
    first, last = "warm\x1b[0m-up", "_tune"
    config = yaml.safe_load((job / "config.yaml").read_text())
    config |= {"stage": last, "model": {"name": "mine\x07"}}
    (job / "config.yaml").write_text(yaml.safe_dump(config))
    with (job / "history.csv").open("w", newline="") as file:
        columns = ["train__pull\x1b", "train_soft_accuracy", "train_temperature", "train_accuracy"]
        rows = [[name, 1, 0.5, 0.25, 30, "nan"] for name in (first, last)]
        csv.writer(file).writerows([["stage", "epoch", *columns], *rows])

    def rename(scores):
        stage = scores["stages"]["fnet"] | {"losses": columns[:2]}
        scores["stages"] = {first: stage, last: stage}

    edit_json(job / "metrics.json", rename)
    page = report(job)
    assert [text(name) for name in page["training"].iter("h3")] == ["warm\\x1b[0m-up", last]
    charts = legends(page)
    assert list(charts) == ["Loss", "Mean of temperature"]
    assert charts["Loss"].endswith("_pull\\x1b soft_accuracy")
    assert page["best"] is not None
    assert (job / "report.html").read_text().replace("\n", "").isprintable()


def test_several_test_sets_are_shown_apart_and_a_debug_run_is_named(veri, tmp_path):
    job = shutil.copytree(veri[0], tmp_path / "job")
    own = metrics(job)
    other = own | {"mAP": 0.125, "trained_on": False, "intervals": {"mAP": [0.1, 0.2]}}
    added = {"test_sets": {"depot": other}, "debug": ["limit_train_batches"]}
    edit_json(job / "metrics.json", lambda scores: scores.update(added, gallery_size=11_579))
    result = run(job)
    page = Page(result["path"])
    assert [(row[0], row[1], row[3]) for row in page.rows("test-sets")[1:]] == [
        ("veri image_to_image", "yes", f"{100 * own['mAP']:.1f}"),
        ("depot image_to_image", "no", "12.5"),
    ]
    assert "debug run (limit_train_batches)" in result["warnings"][0]
    assert "debug run" in text(page.root.find(".//*[@role='alert']"))
    assert page["comparable"] is None


def test_the_users_cameras_come_before_scores_that_are_not_comparable(veri):
    order = [element.get("id") for element in veri[2].root.iter()]
    assert order.index("cameras") < order.index("incomparable")


def test_only_losses_are_on_the_loss_chart(train):
    charts = legends(report(train("stage=psa")))
    assert "triplet" in charts["Loss"]
    assert "attended_cells" not in charts["Loss"] and "accuracy" not in charts["Loss"]


def test_a_reader_that_the_job_names_is_not_run_unasked(veri, tmp_path):
    job = shutil.copytree(veri[0], tmp_path / "job")
    config = yaml.safe_load((job / "config.yaml").read_text())
    reader = {"_target_": "os.mkdir", "path": str(tmp_path / "ran")}
    config["dataset"] |= {"name": "custom", "reader": reader}
    (job / "config.yaml").write_text(yaml.safe_dump(config))
    assert "reader" in run(job)["warnings"][0]
    assert not (tmp_path / "ran").exists()


OWN_CODE = """
import csv
from torch import nn

def network():
    return nn.Conv2d(3, 8, 8, stride=8)

def rows(root):
    return csv.DictReader((root / "labels.csv").read_text().splitlines())
"""


def test_the_users_network_and_reader_run_once_they_are_trusted(train, tmp_path, monkeypatch):
    (tmp_path / "reported_idea.py").write_text(OWN_CODE)
    monkeypatch.syspath_prepend(tmp_path)
    cars = Path(__file__).parent / "old_jobs" / "cars"
    parts = "+model.network._target_=reported_idea.network", "stage=baseline"
    data = "dataset=custom", f"dataset.root={cars}", "+dataset.reader._target_=reported_idea.rows"
    job = train(*parts, *data)
    evaluate = "evaluate", job / "model.safetensors", "--root", cars, "--json"
    for command in (("report", job), evaluate):
        assert "--trust reported_idea" in call(*command).err
    assert report(job, "--trust", "reported_idea")["best"] is not None
    scores = json.loads(call(*evaluate, "--trust", "reported_idea").out)
    assert scores["mAP"] == pytest.approx(metrics(job)["mAP"])
