"""index, search, remove and calibrate, as a user types them."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vehreid
from tests.cli.calling import call
from tests.gallery.vectors import execute
from tests.inference.tiny import blotches, write_images, write_tiny
from tests.trees import write_csv
from vehreid.gallery.picture import GAP, TILE
from vehreid.inference.model_file import write_model

INDEX = "index", "model.safetensors", "images", "--gallery", "gallery"


@pytest.fixture(autouse=True)
def paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny(tmp_path / "model.safetensors")
    return write_images(tmp_path / "images", range(5))


def test_index_search_and_remove(paths):
    Path("images/bad.jpg").write_text("no image")
    code, out, err = call(*INDEX)
    assert (code, out) == (0, "5 added, 0 skipped, 1 unreadable. The gallery holds 5.\n")
    assert "bad.jpg: corrupt" in err
    again = json.loads(call(*INDEX, "--json").out)
    assert (again["added"], again["skipped"], again["images"]) == (0, 5, 5)

    (result,) = json.loads(call("search", "gallery", "images/0002.png", "--top=3", "--json").out)
    assert (result["query"], len(result["matches"])) == ("images/0002.png", 3)
    assert result["matches"][0] == {
        "path": str(paths[2]),
        "distance": pytest.approx(0, abs=1e-3),
        **dict.fromkeys(["camera", "track", "time"]),
    }

    assert call("remove", "gallery", paths[2]).out == "1 removed. The gallery holds 4.\n"
    assert (
        "no match nearer than 0.0100" in call("search", "gallery", paths[2], "--threshold=.01").out
    )


def test_a_table_gives_each_match_its_camera_track_and_time(paths):
    rows = [f"images/{p.name};Gate {n % 2};t{n};31.01.2024 08:0{n}" for n, p in enumerate(paths)]
    Path("labels.csv").write_text("\n".join(["file;cam_id;track;timestamp", *rows]), "utf-16")
    assert call("index", "model.safetensors", "labels.csv", "--gallery=gallery").code == 0
    search = "search", "gallery", *paths[:2], "--together", "--camera=gate 0"
    search += "--after=2024-01-31 08:01", "--before=2024-01-31T08:02"
    (result,) = json.loads(call(*search, "--json").out)
    assert result["together"] == list(map(str, paths[:2]))
    assert [(m["path"], m["camera"], m["track"], m["time"]) for m in result["matches"]] == [
        (str(paths[2]), "Gate 0", "t2", "2024-01-31T08:02:00")
    ]
    assert "0002.png  (camera Gate 0, track t2, time 2024-01-31 08:02:00)" in call(*search).out


def test_a_model_of_the_users_own_code_needs_trust_each_time(paths, tmp_path, monkeypatch):
    Path("own_network.py").write_text(
        "from vehreid.methods.vami.networks.fnet import SingleViewModel\n"
        "class Own(SingleViewModel): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    config = vehreid.load("model.safetensors").architecture
    write_model(Path("model.safetensors"), import_module("own_network").Own(config), config)
    for command in (INDEX, ("search", "gallery", paths[0])):
        code, _, err = call(*command)
        assert (code, "--trust own_network" in err) == (1, True)
        assert call(*command, "--trust=own_network").code == 0
    loaded = vehreid.load("model.safetensors", trust="own_network")
    assert vehreid.Gallery("from a loaded model", loaded).add(paths).added == 5


def test_file_names_stay_text():
    name = os.fsdecode(b"=1+1 [red]\x1b[2J\n\xff caf\xc3\xa9")
    shown = "=1+1 [red]\\x1b[2J\\n\\udcff café"
    blotches(9).save(f"images/{name}.png")
    Path(f"images/{name}.jpg").write_text("no image")
    assert f"{shown}.jpg" in call(*INDEX).err
    assert call("search", "gallery", f"images/{name}.png", "--top=1").out.count(shown) == 2
    out = call("search", "gallery", f"images/{name}.png", "--json").out
    assert out.isascii()
    assert Path(json.loads(out)[0]["matches"][0]["path"]).name == f"{name}.png"


def test_the_picture_shows_each_query_and_survives_a_lost_file(paths):
    call(*INDEX)
    paths[0].unlink()
    assert call("search", "gallery", *paths[1:3], "--picture=found.png").code == 0
    picture = Image.open("found.png")
    assert (picture.width // TILE, picture.height // TILE) == (6, 2)
    expected = blotches(1).resize((TILE, TILE), Image.Resampling.BILINEAR)
    assert np.array_equal(picture.crop((GAP, GAP, GAP + TILE, GAP + TILE)), expected)


@pytest.mark.parametrize("name", ["found.png", "found.jpg"])
def test_the_picture_replaces_an_earlier_one_but_never_a_photo(paths, name):
    call(*INDEX)
    photo = paths[0].read_bytes()
    code, _, err = call("search", "gallery", "--picture", *paths)
    assert (code, "Name a new file" in err, paths[0].read_bytes()) == (1, True, photo)
    for queries in (1, 2):
        assert call("search", "gallery", *paths[:queries], "--picture", name).code == 0
        with Image.open(name) as picture:
            assert picture.height // TILE == queries


def test_an_empty_argument_removes_nothing():
    call(*INDEX)
    assert call("remove", "gallery", "").code == 1
    assert call("remove", "gallery", "images").out == "5 removed. The gallery holds 0.\n"


def test_repair_says_what_it_saved_and_fails_if_it_lost_an_image(paths):
    call(*INDEX)
    execute(Path("gallery"), "UPDATE vectors SET checksum = 0 WHERE id = 1")
    code, _, err = call("search", "gallery", paths[0])
    assert (code, str(paths[0]) in err, "vehreid repair" in err) == (1, True, True)
    assert call("repair", "gallery")[:2] == (
        0,
        "1 embedded again. The gallery holds 5, all intact.\n",
    )
    execute(Path("gallery"), "DELETE FROM images WHERE id = 2")
    code, out, _ = call("repair", "gallery", "--json")
    assert (code, json.loads(out)) == (1, {"embedded": 0, "lost": [], "nameless": 1, "images": 4})


def test_calibrate_states_its_bound_and_search_states_it_once_it_is_outgrown(paths):
    call(*INDEX)
    write_csv(Path("data"))
    calibrate = "calibrate", "gallery", "--root=data", "--val-fraction=0.5"
    code, _, err = call(*calibrate)
    assert code == 1
    assert "needs 147 held-out vehicles. There are 8: label 139 more" in err
    calibrate += "--false-match-rate=0.6", "--confidence=0.9"
    assert "With 90% confidence, at most 60% of searches" in call(*calibrate).out
    result = json.loads(call(*calibrate, "--json").out)
    assert (result["largest_gallery"], result["reached"]["searches"]) == (5, 12)
    _, out, err = call("search", "gallery", paths[0], "--json")
    (found,) = json.loads(out)
    assert (found["threshold"], found["false_match_rate"], err) == (result["threshold"], 0.6, "")

    write_images(Path("images"), range(5, 7))
    call(*INDEX)
    _, out, err = call("search", "gallery", paths[0], "--json")
    assert json.loads(out)[0]["false_match_rate"] == pytest.approx(0.84)
    assert "may reach 84.0% of searches, not 60.0%" in err
    assert "--images-per-vehicle" in call(*calibrate).err
    assert call(*calibrate, "--images-per-vehicle=2").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search images images", "images is not a gallery"),
        ("search gallery typo.jpg", "No readable image"),
        ("search gallery images --threshold=nan", "cannot be nan"),
        ("search gallery images --picture=out.txt", "must end in .png"),
        ("index model.safetensors typo --gallery=gallery", "No readable image"),
        ("index model.safetensors images --gallery=images", "needs its own folder"),
        ("index model.safetensors images --gallery=gallery --index-type=PQ5", "no index of type"),
        ("index images images --gallery=gallery", "such as images/model.safetensors"),
        ("search gallery images --camera=1", "Index a table with a camera column"),
        ("search gallery images --after=5", "has no times"),
        ("remove gallery", "Say what to remove"),
        ("remove gallery typo.jpg", "Nothing was removed"),
        ("calibrate gallery", "Say which labelled images"),
    ],
)
def test_mistakes_get_a_message(arguments, message):
    call(*INDEX)
    code, _, err = call(*arguments.split())
    assert (code, message in err) == (1, True)


def test_a_search_imports_no_scoring():
    script = "import sys, vehreid.gallery.gallery; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_help_imports_nothing_heavy():
    script = "import sys, vehreid.cli; assert not {'numpy', 'torch', 'faiss'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
