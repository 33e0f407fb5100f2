import sys
from datetime import datetime

import av
import numpy as np
import pytest
from PIL import Image

from tests.data.crops.scenes import (
    BOXES,
    COLOURS,
    FRAMES,
    HEIGHT,
    WIDTH,
    assert_right,
    crops,
    frame_of,
    paint,
    refusal,
    rows_of,
    run,
    write_frames,
    write_lines,
)
from tests.videos import FPS, write_video
from vehreid.data.crops.decoded import Decoded


def assert_times(output, seconds):
    rows = rows_of(output)
    expected = [seconds[frame_of(row) - 1] for row in rows]
    assert [float(row["time"]) for row in rows] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_containers(suffix, mot, out, tmp_path):
    outcome = run(write_video(tmp_path / f"clip.{suffix}", paint()), mot, out, "--start=100.5")
    assert (outcome.code, outcome.err) == (0, "")
    assert_right(out)
    assert_times(out, 100.5 + np.arange(FRAMES) / FPS)


def test_a_variable_frame_rate_that_does_not_start_at_zero(mot, out, tmp_path):
    seconds = 7 + np.random.default_rng(0).choice([0.02, 0.1, 0.9], FRAMES).cumsum()
    crops(write_video(tmp_path / "clip.mp4", paint(), seconds), mot, out)
    assert_right(out)
    assert_times(out, seconds - seconds[0])


def test_footage_without_usable_timestamps_needs_a_rate(mot, out, tmp_path):
    raw, part = (write_video(tmp_path / name, paint()[:40]) for name in ("raw.h264", "part.ts"))
    (joined := tmp_path / "joined.ts").write_bytes(part.read_bytes() * 2)
    write_lines(mot, [*BOXES[:32], (40, -1, 0, 0, 9, 9)])
    assert "has no timestamps" in refusal(raw, mot, out)
    crops(raw, mot, out, "--fps=20")
    assert_times(out, np.arange(FRAMES) / 20)
    write_lines(mot, [*BOXES[:32], (50, -1, 0, 0, 9, 9)])
    assert "jump back at frame 41" in refusal(joined, mot, out, "--skip-damage")


@pytest.mark.parametrize(
    ("start", "first"),
    [
        ("2024-01-31 23:59:58", "2024-01-31T23:59:58"),
        ("31/01/2024 8:15 pm", "2024-01-31T20:15:00"),
        ("2024-01-31T08:15:00.5+02:00", "2024-01-31T06:15:00.5Z"),
    ],
)
def test_a_clock_time(start, first, video, mot, out):
    crops(video, mot, out, "--start", start)
    for row in rows_of(out):
        elapsed = datetime.fromisoformat(row["time"]) - datetime.fromisoformat(first)
        assert elapsed.total_seconds() == pytest.approx((frame_of(row) - 1) / FPS)


@pytest.mark.parametrize(
    ("start", "cause"),
    [("soon", "unclear"), ("01/02/2024 8:15", "day or the month"), ("23:59:58", "past midnight")],
)
def test_an_unclear_start(start, cause, video, mot, out):
    assert cause in refusal(video, mot, out, "--start", start)


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_a_phone_video_is_turned_upright(rotation, mot, out, tmp_path):
    stored = np.rot90(paint(), -rotation // 90, axes=(1, 2))
    crops(write_video(tmp_path / "phone.mp4", stored, rotation=rotation), mot, out)
    assert_right(out)


def test_a_tracker_that_saw_the_video_on_its_side(out, tmp_path):
    video = write_video(tmp_path / "phone.mp4", np.rot90(paint(), axes=(1, 2)), rotation=-90)
    sideways = [(f, t, y, WIDTH - x - w, h, w) for f, t, x, y, w, h in BOXES]
    tracks = write_lines(tmp_path / "tracks.txt", sideways)
    assert f"--size {HEIGHT}x{WIDTH}" in refusal(video, tracks, out)
    crops(video, tracks, out, f"--size={HEIGHT}x{WIDTH}")
    assert_right(out)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(("form", "size"), [("yuv444p", (37, 51)), ("yuv420p", (38, 50))])
def test_converting_a_box_is_cutting_it_from_the_converted_frame(form, size, rotation):
    rng = np.random.default_rng(0)
    noise = rng.integers(256, size=(*size, 3), dtype=np.uint8)
    frame = av.VideoFrame.from_ndarray(noise, "rgb24").reformat(format=form)
    whole = frame.to_image().rotate(rotation, expand=True)
    for _ in range(10):
        (left, right), (top, bottom) = (
            sorted(rng.choice(n + 1, 2, False).tolist()) for n in whole.size
        )
        for box in ((left, top, right, bottom), (left, top, *whole.size)):
            part = np.asarray(Decoded(frame, rotation).crop(box), int)
            np.testing.assert_allclose(part, whole.crop(box), atol=3)


@pytest.mark.parametrize(("codec", "colour_range"), [("libx264", 1), ("libvpx-vp9", 2)])
def test_colours_follow_the_videos_own_standard(codec, colour_range, mot, out, tmp_path):
    with av.open(str(tmp_path / "clip.mkv"), "w") as container:
        stream = container.add_stream(codec, FPS, {"crf": "8"}, width=WIDTH, height=HEIGHT)
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, colour_range
        for pixels in paint()[:20]:
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format="yuv420p", dst_colorspace="ITU709", dst_color_range=colour_range
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    crops(tmp_path / "clip.mkv", write_lines(mot, BOXES[:16]), out)
    with Image.open(out / rows_of(out)[0]["path"]) as crop:
        assert crop.getpixel((30, 24)) == pytest.approx(COLOURS[1], abs=5)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.ts", {})],
)
def test_a_cut_video_is_named(name, options, mot, out, tmp_path):
    video = write_video(tmp_path / name, paint(), **options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    error = refusal(video, mot, out)
    assert str(video) in error and "cut short" in error
    assert not (out / "labels.csv").exists()


@pytest.mark.parametrize("kept", [0, 12], ids=["a lost frame", "a spoilt frame"])
def test_damage_is_named_and_gives_no_crop(kept, video, mot, out, tmp_path):
    with av.open(str(video)) as container:
        packet = [packet for packet in container.demux() if packet.is_keyframe][1]
    content = bytearray(video.read_bytes())
    content[packet.pos + kept : packet.pos + packet.size] = b"\xff" * (packet.size - kept)
    (damaged := tmp_path / "damaged.mp4").write_bytes(content)
    assert "is damaged near frame" in refusal(damaged, mot, out)
    assert not list(out.rglob("*.jpg"))
    write_lines(mot, BOXES[:32])
    outcome = run(damaged, mot, out, "--skip-damage")
    assert "No crop is taken from" in outcome.err
    assert_right(out, count=4)


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_frames_that_the_decoder_never_sees_are_missed(suffix, mot, out, tmp_path):
    video = write_video(tmp_path / f"clip.{suffix}", [*paint(), *paint()])
    with av.open(str(video)) as container:
        packet = list(container.demux())[19]  # the last before a key frame
    content = bytearray(video.read_bytes())
    header = {"mkv": 2, "avi": 8}[suffix]
    content[packet.pos - header : packet.pos + packet.size] = bytes(header + packet.size)
    video.write_bytes(content)
    assert "is damaged" in refusal(video, mot, out, "--no-motion-check")


def test_what_is_no_video(mot, out, tmp_path):
    (empty := tmp_path / "empty.mp4").touch()
    assert "not a video" in refusal(empty, mot, out)
    assert "no video" in refusal(mot, mot, out)
    assert "no such video" in refusal(tmp_path / "absent.mp4", mot, out)
    assert "holds no images" in refusal(tmp_path, mot, out)


def test_frames_need_no_extra(video, mot, out, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "vehreid.data.crops.video", raising=False)
    assert "pip install av" in refusal(video, mot, out)
    frames = write_frames(tmp_path / "frames")
    assert "--start needs --fps" in refusal(frames, mot, out, "--start=3")
    crops(frames, mot, out)
    assert_right(out)
    assert {row["time"] for row in rows_of(out)} == {""}
    crops(frames, mot, out, "--start=3", "--fps=4")
    assert_times(out, 3 + np.arange(FRAMES) / 4)


@pytest.mark.parametrize("name", [lambda n: f"f{n - 1:04}.png", lambda n: f"{n * 40 + 9000}.png"])
def test_frames_are_taken_in_order(name, mot, out, tmp_path):
    crops(write_frames(tmp_path / "frames", name), mot, out)
    assert_right(out)


def test_a_gap_among_the_frames_shifts_nothing(mot, out, tmp_path):
    frames = write_frames(tmp_path / "frames")
    (frames / "5.png").unlink()
    assert "--numbering names" in refusal(frames, mot, out)
    crops(frames, mot, out, "--numbering=names", "--fps=10")
    assert_right(out)
    assert_times(out, np.arange(FRAMES) / 10)
    write_lines(mot, [*BOXES, (70, 3, 1, 1, 20, 20)])
    assert "10 frame(s) after the last" in refusal(frames, mot, tmp_path / "other")
