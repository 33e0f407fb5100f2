"""The four commands that lead from two videos to the page, as the manual gives them."""

import csv
import re
import shlex
from itertools import combinations
from pathlib import Path

import pytest

import vehreid
from tests.cli.calling import call
from tests.report.pages import Page
from tests.videos import TRAVEL_TIME, render_videos

MANUAL = Path(__file__).parents[1] / "docs" / "linking.md"


def test_four_commands_say_who_passed_where(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recordings = {r.camera: r for r in render_videos(tmp_path, shared=20, alone=3)}
    commands = re.search(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1].splitlines()
    assert len(commands) == 4
    for command in commands:
        match shlex.split(command.replace("size=small", "size=tiny")):
            case "vehreid", *arguments:
                outcome = call(*arguments)
                assert outcome.code == 0, outcome.err
            case "python", "-m", "vehreid.run", *overrides:
                vehreid.train(*overrides)

    with Path("vehicles.csv").open(newline="") as file:
        tracks = {(row["camera"], row["track"]): row["vehicle_id"] for row in csv.DictReader(file)}
    linked = [pair for pair in combinations(tracks, 2) if tracks[pair[0]] == tracks[pair[1]]]
    right = sum(len({recordings[c].vehicle_of(t) for c, t in pair}) == 1 for pair in linked)
    assert 2 * right / (len(linked) + 20) >= 0.85

    page = Page("vehicles.html")
    route, _, median, _ = page.rows("routes")[1]
    assert (route, float(median)) == ("north → south", pytest.approx(TRAVEL_TIME, abs=0.4))
    assert len(list(page["least-sure"].iter("img"))) == 2 * len(linked)
