import csv
import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import vehreid
from experiments.bench.traffic import draw_traffic
from tests.cli.calling import call
from tests.inference.tiny import VAMI, write_images, write_tiny
from tests.report.pages import Page, text
from vehreid.data.readers.custom import find_labels
from vehreid.data.readers.labels import dataset_of
from vehreid.data.records import Records
from vehreid.gallery.entries import Entry
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Settings
from vehreid.inference.model_file import write_model
from vehreid.inference.seen import record_of
from vehreid.methods.vami.architecture import VamiConfig
from vehreid.report import link_page

CAMERAS = "=cmd|' /C calc'!A0", "<script>\x1b[2J"
MORNING = datetime(2024, 1, 31, 8)


def rows_of(file):
    with Path(file).open(newline="", encoding="utf-8") as opened:
        return list(csv.DictReader(opened))


@pytest.fixture
def traffic(tmp_path, monkeypatch):
    """A gallery of 20 vehicles that pass two cameras and 10 that pass one, and their true ids."""
    monkeypatch.chdir(tmp_path)
    traffic = draw_traffic(np.tile([2, 2, 1], 10), 2, noise=0.2)
    paths = write_images(tmp_path / "images", range(50))
    start = (MORNING - datetime(1970, 1, 1)).total_seconds()
    entries = [
        Entry(str(path), b"%d" % row, "", CAMERAS[camera], f"@{row}", start + round(time))
        for row, (path, camera, time) in enumerate(zip(paths, *traffic[1:3], strict=True))
    ]
    write_tiny(tmp_path / "model.safetensors")
    model = vehreid.load(tmp_path / "model.safetensors")
    settings = Settings(model=model.header.digest, width=64, time_kind="a date with no time zone")
    GalleryStore(tmp_path / "gallery", settings).add(entries, traffic.vectors)
    shutil.copy(model.path, tmp_path / "gallery")
    lines = (f"images/{Path(p).name},v{v}\n" for p, v in zip(paths, traffic.vehicle, strict=True))
    Path("truth.csv").write_text("path,vehicle_id\n" + "".join(lines))
    return traffic


def link(*options, output="out/found.csv"):
    return call("link", "gallery", "--output", output, *options)


def test_the_table_holds_each_image_with_its_vehicle_and_training_reads_it(traffic):
    result = json.loads(link("--truth", "truth.csv", "--json").out)
    assert (result["tracks"], result["vehicles"], result["seen_only_in_one_camera"]) == (50, 30, 10)
    assert (result["scores"]["f1"], result["scores"]["true_pairs"]) == (1, 20)

    rows = rows_of("out/found.csv")
    ids = np.array([row["vehicle_id"] for row in rows])
    assert np.array_equal(ids[:, None] == ids, traffic.vehicle[:, None] == traffic.vehicle)
    assert {row["source"] for row in rows} == {"model-labelled"}
    assert ids[traffic.time.argmin()].endswith("-1")
    assert [datetime.fromisoformat(row["time"]) for row in rows] == [
        MORNING + timedelta(seconds=round(time)) for time in traffic.time
    ]

    links = rows_of("out/found.links.csv")
    id_of = {row["path"]: row["vehicle_id"] for row in rows}
    assert len(links) == 20
    assert all(id_of[x["from_path"]] == id_of[x["to_path"]] == x["vehicle_id"] for x in links)
    assert all(25 < float(x["travel_time"]) < 55 for x in links)
    assert sum(int(route["vehicles"]) for route in rows_of("out/found.routes.csv")) == 20

    dataset = dataset_of(find_labels(Path("out/found.csv")), 0.25, 0)
    splits = dataset.train, dataset.query, dataset.gallery
    assert {p: v for s in splits for p, v in zip(s.path, s.vehicle, strict=True)} == id_of


def test_names_stay_text(traffic):
    outcome = link()
    assert "\x1b" not in outcome.out and r"<script>\x1b[2J" in outcome.out
    for file in Path("out").glob("*.csv"):
        cells = [cell for row in rows_of(file) for cell in row.values()]
        assert f"'{CAMERAS[0]}" in cells
        assert not any(cell.startswith(("=", "@")) or "\x1b" in cell for cell in cells)
    page = Page("out/found.html")
    assert not list(page.root.iter("script"))
    assert {row[0] for row in page.rows("seen")[1:]} == {CAMERAS[0], r"<script>\x1b[2J"}


def test_the_page_is_bounded_starts_with_the_least_sure_and_survives_lost_photos(
    traffic, monkeypatch
):
    monkeypatch.setattr(link_page, "LEAST_SURE", 6)
    monkeypatch.setattr(link_page, "SAMPLED", 3)
    links = vehreid.Gallery("gallery").link().links
    assert [x.confidence for x in links] == sorted(x.confidence for x in links)
    Path(links[0].first.path).unlink()
    assert link().code == 0
    page = Page("out/found.html")
    shown = [figure.get("title") for figure in page["least-sure"].iter("figure")]
    assert shown == [end.path for x in links[:6] for end in (x.first, x.second)]
    sources = [image.get("src") for image in page.root.iter("img")]
    assert len(sources) == 2 * (6 + 3) - 1
    assert all(source.startswith("data:") for source in sources)
    assert "No picture" in text(page["least-sure"])


def test_only_its_own_unchanged_files_are_replaced(traffic):
    assert link().code == 0
    first = Path("out/found.csv").read_bytes()
    assert link("--min-confidence", 0.9999).code == link().code == 0
    assert Path("out/found.csv").read_bytes() == first

    corrected = first.replace(b"-2,", b"-1,")
    Path("out/found.csv").write_bytes(corrected)
    Path("notes.html").write_text("mine")
    labels = Path("truth.csv").read_bytes()
    for output in "out/found.csv", "truth.csv", "notes.csv":
        outcome = link(output=output)
        assert outcome.code == 1 and "would be lost" in outcome.err
    assert Path("out/found.csv").read_bytes() == corrected
    assert Path("truth.csv").read_bytes() == labels
    assert Path("notes.html").read_text() == "mine"


def test_bad_input_is_named(traffic):
    link()
    Path("other.csv").write_text("path,vehicle_id\nelsewhere.jpg,1\n")
    for outcome, cause in [
        (link("--truth", "out/found.csv"), "needs true ids"),
        (link("--truth", "other.csv"), "none of the gallery's images"),
        (link("--min-confidence", 0.2), "at least 0.5"),
        (link(output="found.xlsx"), "must end in .csv"),
    ]:
        assert outcome.code == 1 and cause in outcome.err


@pytest.mark.parametrize(
    ("lineage", "said"),  # what each model trained on, and with which id, the oldest first
    [
        ([("scored", "v")], "trained with labels on 3 of"),
        ([("scored", "v"), ("scored", "")], "trained with labels on 3 of"),
        ([("scored", "")], "without their labels"),
        ([("other", "v"), ("scored", "")], "without their labels"),
        ([("scored", ""), ("other", "v")], "without their labels"),
        ([("other", "v")], ""),
        ([("other", "")], ""),
    ],
)
def test_a_score_is_refused_on_images_whose_labels_the_model_read(
    tmp_path, monkeypatch, lineage, said
):
    monkeypatch.chdir(tmp_path)
    paths = write_images(tmp_path / "images", range(8))
    images, records = {"scored": paths[:3], "other": paths[5:]}, []
    for name, vehicle in lineage:
        records = [record_of(Records.from_columns(images[name], [vehicle] * 3), tmp_path, records)]
    file = tmp_path / "model.safetensors"
    write_model(file, write_tiny(file), VamiConfig(**VAMI), *records)
    lines = (f"{path},{row % 2},{'v' * (row < 5)}\n" for row, path in enumerate(paths))
    Path("seen.csv").write_text("path,camera,vehicle_id\n" + "".join(lines))
    assert link("--model", file, "--add", "seen.csv").code == 0
    paths[4].unlink()

    outcome = link("--truth", "seen.csv")
    assert outcome.code == ("with labels" in said)
    assert said in outcome.out + outcome.err
    for shown in outcome.out, Path("out/found.html").read_text():
        assert ("without their labels" in shown) == ("without" in said)


def test_a_table_is_indexed_on_the_way_and_a_moved_gallery_names_the_new_paths(
    tmp_path, monkeypatch
):
    home = tmp_path / "home"
    paths = [Path(path) for path in write_images(home / "images", range(3))]
    paths.append(shutil.copy(paths[0], home / "images" / "copy.png"))
    monkeypatch.chdir(home)
    write_tiny(home / "model.safetensors")
    call("index", "model.safetensors", "images", "--gallery", "gallery")
    assert "two cameras or more" in link().err

    cameras = "cam1", "Camera 01", "2", "cam1"
    lines = (f"{path},{camera}\n" for path, camera in zip(paths, cameras, strict=True))
    Path("seen.csv").write_text("path,camera\n" + "".join(lines))
    result = json.loads(link("--add", "seen.csv", "--json").out)
    assert (result["images"], result["tracks"], len(result["cameras"])) == (4, 3, 2)

    moved = home.rename(tmp_path / "moved")
    found = vehreid.Gallery(moved / "gallery").link()
    assert {Path(image.path) for image in found.images} == set((moved / "images").iterdir())
