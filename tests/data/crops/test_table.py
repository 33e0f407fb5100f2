import csv
import shutil
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, BrokenBarrierError

import numpy as np
import pytest

from tests.data.crops.scenes import BOXES, assert_right, crops, paint, refusal, rows_of, write_lines
from tests.videos import TRAVEL_TIME, render_videos, write_video
from vehreid.data.crops import adding, sheet
from vehreid.data.crops.settings import Settings
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.gallery.labels import read_sightings


@pytest.fixture
def later(tmp_path):
    """Another video of the same name, with the same track numbers."""
    (tmp_path / "tuesday").mkdir()
    return write_video(tmp_path / "tuesday/clip.mp4", paint() // 2)


@pytest.mark.parametrize("start", ["0", "08:15", "2024-01-31 08:15"])
def test_a_gallery_reads_the_travel_time_from_two_cameras(start, out, tmp_path):
    recordings = {r.camera: r for r in render_videos(tmp_path, shared=4, alone=1)}
    for recording in recordings.values():
        crops(recording.video, recording.tracks, out, "--start", start, camera=recording.camera)
    seen = {camera: {} for camera in recordings}
    for camera, track, time in read_sightings(out / "labels.csv")[0].values():
        seen[camera].setdefault(recordings[camera].vehicle_of(track), []).append(time)
    north, south = seen.values()
    assert [len(times) for times in [*north.values(), *south.values()]] == [4] * 10
    gaps = [np.mean(south[vehicle]) - np.mean(north[vehicle]) for vehicle in north.keys() & south]
    assert gaps == pytest.approx([TRAVEL_TIME] * 4, abs=0.3)


def test_training_reads_the_table(video, mot, out):
    for camera, start in (("gate", "2024-01-31T08:15"), ("exit", "2024-01-31T08:16")):
        crops(video, mot, out, "--start", start, camera=camera)
    records = read_dataset(DatasetConfig(root=out), training_ids=False).train
    gate, leaving = (records[records.camera == camera] for camera in ("gate", "exit"))
    assert len(set(records.track)) == 6
    assert (np.sort(leaving.time) - np.sort(gate.time)).tolist() == pytest.approx([60] * 12)


def test_repeating_changes_nothing_and_decodes_nothing(video, mot, out, tmp_path, monkeypatch):
    crops(video, mot, out, "--start=5")
    before = (out / "labels.csv").read_bytes()
    monkeypatch.setattr(adding, "cut", None)
    renamed, moved = shutil.copy(video, tmp_path / "renamed.mp4"), out.rename(tmp_path / "moved")
    assert crops(renamed, mot, moved, "--start=5.0", camera="GATE")["added"] == 0
    assert crops(video, mot, moved)["added"] == 0
    assert (moved / "labels.csv").read_bytes() == before


@pytest.mark.parametrize("writes", [5, 13, 14], ids=["a crop", "the table", "after the table"])
def test_resuming_after_a_kill(writes, video, mot, out):
    script = (
        "import itertools, os; from vehreid.cli import main; count = itertools.count(1)\n"
        f"os.fsync = lambda _: next(count) == {writes} and os.kill(os.getpid(), 9); main()"
    )
    command = ["crops", video, mot, "--camera=gate", "--output", out, "--start=5"]
    assert subprocess.run([sys.executable, "-c", script, *command]).returncode == -signal.SIGKILL
    crops(video, mot, out, "--start=5")
    assert_right(out)
    assert not list(out.rglob("*.partial"))


def test_commands_at_once_lose_and_double_nothing(video, mot, out, monkeypatch):
    all_have_cut, cut, save = Barrier(3, timeout=60), adding.cut, sheet.Sheet.save
    overtaken = Barrier(2, timeout=0.3)

    def save_late(table):
        with suppress(BrokenBarrierError):
            overtaken.wait()
        save(table)

    monkeypatch.setattr(adding, "cut", lambda *given: (cut(*given), all_have_cut.wait())[0])
    monkeypatch.setattr(sheet.Sheet, "save", save_late)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda camera: adding.add_crops(video, mot, camera, out, Settings()), "abca"))
    assert Counter(row["camera"] for row in rows_of(out)) == dict.fromkeys("abc", 12)


def test_a_second_video_of_a_camera_has_its_own_tracks_and_times(video, later, mot, out):
    crops(video, mot, out)
    crops(later, mot, out)
    rows = rows_of(out)
    assert len({row["track"] for row in rows}) == 6 and len({row["path"] for row in rows}) == 24
    assert {row["time"] for row in rows[12:]} == {""}
    assert crops(later, mot, out, "--start=3600")["retimed"]
    times = np.array([float(row["time"]) for row in rows_of(out)])
    assert times[12:] == pytest.approx(times[:12] + 3600)


def test_cameras_must_share_a_clock(video, mot, out):
    crops(video, mot, out, "--start=2024-01-31T08:15")
    assert "Say with --start" in refusal(video, mot, out, camera="exit")
    assert "share a clock" in refusal(video, mot, out, "--start=0", camera="exit")
    assert_right(out)


def test_a_converted_copy_with_the_same_start_is_not_added_again(video, mot, out, tmp_path):
    crops(video, mot, out, "--start=60")
    assert "same --start" in refusal(
        write_video(tmp_path / "a.mkv", paint()), mot, out, "--start=60"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_what_the_user_did_to_the_table_is_kept(encoding, video, later, mot, out):
    crops(video, mot, out, "--start=0")
    deleted, *rows = (
        {"Note": 'dented; "é"\nagain', "vehicle_id": "007"} | row for row in rows_of(out)
    )
    rows[0]["time"] = "1,5"
    rows.append(dict.fromkeys(deleted, "") | {"path": "mine/1.jpg", "vehicle_id": "NA"})
    with (out / "labels.csv").open("w", encoding=encoding, newline="") as file:
        table = csv.DictWriter(file, list(deleted), delimiter=";")
        table.writeheader()
        table.writerows(rows)
    for row in (deleted, rows[1]):
        (out / row["path"]).unlink()

    crops(later, mot, out, "--start=60")
    crops(video, mot, out, "--start=0")
    after = rows_of(out, delimiter=";")
    assert after[:12] == rows and len(after) == 24
    assert {(row["camera"], row["Note"]) for row in after[12:]} == {("gate", "")}
    assert (out / rows[1]["path"]).exists() and not (out / deleted["path"]).exists()


@pytest.mark.parametrize("text", ["name,age\nAda,36\n", 'path,note\na.jpg,"\nb.jpg,x\n'])
def test_a_table_that_cannot_be_read_is_left_alone(text, video, mot, out):
    out.mkdir()
    (out / "labels.csv").write_text(text)
    assert "labels.csv" in refusal(video, mot, out)
    assert (out / "labels.csv").read_text() == text


def test_other_tracks_of_a_recording_replace_its_rows_only_on_request(video, mot, out):
    crops(video, mot, out, camera="exit")
    crops(video, mot, out)
    write_lines(mot, BOXES[16:])
    assert "--replace" in refusal(video, mot, out)
    done = crops(video, mot, out, "--replace", "--per-track=3")
    assert (done["added"], done["removed"], done["rows"]) == (6, 12, 18)
    assert_right(out, count=18)
    assert len(list(out.rglob("*.jpg"))) == 18


@pytest.mark.parametrize("camera", ["../../up", "/abs", "../", 'a,"b"', "入口 " * 60 + "1", "007"])
def test_names_stay_inside_the_folder_and_stay_text(camera, video, mot, out, tmp_path):
    crops(shutil.copy(video, tmp_path / "=1+1 #2.mp4"), mot, out, camera=camera)
    assert_right(out)
    for row in rows_of(out):
        assert row["camera"] == camera and (out / row["path"]).resolve().is_relative_to(out)
        assert row["path"][0].isalnum() and row["track"].startswith("1_1_2-")


@pytest.mark.parametrize("camera", ["=1+1", " @a", "a;-b", "", "N/A", "a\x1b[2J", "a" * 256])
def test_a_camera_that_would_be_misread_is_refused(camera, video, mot, out):
    assert "--camera" in refusal(video, mot, out, camera=camera)
