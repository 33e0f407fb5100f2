import pytest

from tests.data.crops.scenes import (
    BOXES,
    HEIGHT,
    WIDTH,
    assert_right,
    crops,
    refusal,
    rows_of,
    run,
    write_frames,
    write_lines,
    write_ultralytics,
)

CORNERS = [(f, t, x, y, x + w, y + h) for f, t, x, y, w, h in BOXES]
SHARES = [(f, t, x / WIDTH, y / HEIGHT, w / WIDTH, h / HEIGHT) for f, t, x, y, w, h in BOXES]


def scaled(factor):
    return [(f, t, *(side * factor for side in box)) for f, t, *box in BOXES]


FORMS = {
    "six columns": (BOXES, ","),
    "by track, backwards": (BOXES[::-1], ", "),
    "written twice": (BOXES * 2, ","),
    "gt.txt": ([(*box, 1, 3, 1.0) for box in BOXES], ","),
    "gt.txt that ignores vehicles": ([(*box, 0, 3, 1) for box in BOXES], ","),
    "no confidence": ([(*box, -1, -1, -1, -1) for box in BOXES], " "),
    "some confidences missing": ([(*box, 0.5 if box[0] % 2 else "") for box in BOXES], ","),
    "savetxt": ([[f"{value:.18e}" for value in box] for box in BOXES], " "),
    "decimal commas": ([(f, t, *(f"{v},2" for v in box), "0,9") for f, t, *box in BOXES], ";"),
    "tabs": ([(*box, "0,9") for box in BOXES], "\t"),
    "counted from 0": ([(0, -1, 0, 0, 9, 9), *((f - 1, *rest) for f, *rest in BOXES)], ","),
    "MOT's header": (
        [(*box, 1, -1, -1, -1) for box in BOXES],
        ",",
        "Gate 3\n\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n",
    ),
    "a foreign header": (BOXES, ";", "Bild;Spur;links;oben;Breite;Hoehe\n"),
    "corners": (CORNERS, ",", "Frame,Track ID,x1,y1,x2,y2\n"),
    "corners under a comment": (CORNERS, " ", "# frame id x1 y1 x2 y2\n"),
    "centres, in another order": (
        [("small car", t, f, x + w / 2, y + h / 2, w, h) for f, t, x, y, w, h in BOXES],
        ",",
        "class,track_id,frame,cx,cy,w,h\n",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_mot_text(form, video, out, tmp_path):
    crops(video, write_lines(tmp_path / "gt.txt", *FORMS[form]), out)
    assert_right(out)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_file_saved_again_on_windows_is_the_same_file(encoding, video, mot, out):
    crops(video, mot, out)
    mot.write_text(mot.read_text() + ",,,,\n\n", encoding, newline="\r\n")
    assert crops(video, mot, out)["added"] == 0


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "it is empty"),
        ([(f, -1, *box) for f, _, *box in BOXES], "no track numbers"),
        ([*BOXES, (60, 3, 12)], "line 49: it has 3 value(s)"),
        ([*BOXES, (60, 3, "nan", 1, 20, 20)], "no plain number for the left"),
        ([*BOXES, (1.5, 3, 1, 1, 20, 20)], "line 49: the frame is 1.5"),
        ([*BOXES, (75, 3, 1, 1, 20, 20)], "has 60 frames, but the tracks need 75"),
        (BOXES + [(f, t, x + 9, *rest) for f, t, x, *rest in BOXES], "several boxes in frame 3"),
        ([(1, n, 0, 0, 20, 20) for n in range(2001)], "the limit is 2,000"),
        ([(2, 0.5, 0.5, 0.1, 0.1, 1)], "one frame from Ultralytics"),
        (CORNERS, "look like two corners"),
        (SHARES, "--size 1x1"),
        (scaled(2), "lie outside"),
        (scaled(0.5), "not inside their boxes"),
        ([(61 - f, *rest) for f, *rest in BOXES], "not inside their boxes"),
    ],
)
def test_tracks_that_cannot_be_used_are_named(rows, cause, video, out, tmp_path):
    assert cause in refusal(video, write_lines(tmp_path / "tracks.txt", rows), out)
    assert not list(out.rglob("*.jpg"))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (scaled(2), "--size=480x256"),
        (scaled(0.5), "--size=120x64"),
        (SHARES, "--size=1x1"),
        ([(f - 1, *rest) for f, *rest in BOXES], "--first-frame=0"),
        ([(f // 2, *rest) for f, *rest in BOXES if f % 2 == 0], "--stride=2"),
    ],
)
def test_options_make_tracks_fit(rows, options, video, out, tmp_path):
    crops(video, write_lines(tmp_path / "tracks.txt", rows), out, options)
    assert_right(out)


def test_a_track_has_the_class_of_most_of_its_boxes(video, out, tmp_path):
    rows = [(*box, 0.8, 0 if box[1] == 2 or box[0] % 4 == 0 else 7, -1) for box in BOXES]
    file = write_lines(tmp_path / "tracks.txt", rows)
    assert "2 of class 7, 1 of class 0" in refusal(video, file, out, "--class=2")
    crops(video, file, out, "--class=2,7")
    assert [row["track"][-1] for row in rows_of(out)] == [*"11113333"]


def test_ground_truth_says_what_to_ignore_and_what_is_hidden(video, out, tmp_path):
    rows = [(f, t, *box, int(t != 1), 3, 0.1 if t == 2 else 1) for f, t, *box in BOXES]
    done = crops(video, write_lines(tmp_path / "gt.txt", rows), out)
    assert (done["tracks"], done["skipped_tracks"]) == (2, 1)
    assert {row["track"][-1] for row in rows_of(out)} == {"3"}


@pytest.mark.parametrize("confidence", [(), (0.75,)])
def test_ultralytics(confidence, video, out, tmp_path):
    labels = write_ultralytics(tmp_path / "track/labels", confidence=confidence)
    write_lines(labels / "clip_1.txt", [(2, 0.5, 0.5, 0.3, 0.3, *confidence)], " ")  # no id yet
    write_lines(labels / "clip_2_9.txt", [(2, 0.5, 0.5, 0.3, 0.3, *confidence, 9)], " ")
    crops(video, labels.parent, out)
    assert_right(out)


def test_ultralytics_on_a_folder_of_frames(out, tmp_path):
    frames = write_frames(tmp_path / "frames", lambda n: f"shot_{n * 3}.png")
    labels = write_ultralytics(tmp_path / "labels", lambda n: f"shot_{n * 3}.txt")
    crops(frames, labels, out)
    assert_right(out)
    (frames / "shot_9.png").unlink()
    assert "shot_9.txt, have no image" in refusal(frames, labels, out)


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("other_1", "2 0.5 0.5 0.2 0.2 1", "the tracks of other"),
        ("clip_1", "2 0.5 0.5 0.2 0.2 0.9", "no track numbers"),
        ("clip_1", "2 0.5 0.5 0.2 0.2", "no track numbers"),
        ("clip_1", "2 120 60 40 30 1", "line 1: the box is in pixels"),
        ("clip_1", "2 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5 1", "there are 10 values"),
        ("clip_1", "2 0.5 0.5", "no plain number for the width"),
    ],
)
def test_labels_that_cannot_be_used_are_named(name, line, cause, video, out, tmp_path):
    (tmp_path / f"{name}.txt").write_text(line)
    assert cause in refusal(video, tmp_path, out)


def test_parked_vehicles_and_a_waived_check_pass(video, out, tmp_path):
    parked = [(12 * n + k, n, 8 + 60 * n, 90, 30, 30) for n in range(3) for k in range(1, 13)]
    assert crops(video, write_lines(tmp_path / "parked.txt", parked), out)["added"] == 12
    small = write_lines(tmp_path / "small.txt", scaled(0.5))
    assert run(video, small, out, "--no-motion-check", camera="other").code == 0
