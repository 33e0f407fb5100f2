"""Cutting crops from 1080p H.264"""

import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image

from experiments.bench.photos import write_photos
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render
from experiments.bench.timing import Repeats
from vehreid.data.crops.adding import add_crops
from vehreid.data.crops.settings import Settings

WIDTH, HEIGHT, FPS, BITS_PER_SECOND = 1920, 1080, 30, 6_000_000
LANES, SIDE = 3, 256
CROSSING = 90  # frames. Only this many are encoded, and the video repeats them
ROUNDS = 20
FRAMES = CROSSING * ROUNDS


def measure(bench: Bench) -> str:
    video, tracks = write_traffic(bench.new_folder())
    ours = bench.run("vehreid", cropping_rate, video, tracks, bench.repeats)
    limit = bench.run("limit", decoding_rate, video, bench.repeats)
    work = f"{FRAMES / FPS:.0f} s at {BITS_PER_SECOND / 1e6:.0f} Mbit/s, {LANES * ROUNDS} vehicles"
    return render(
        [Line(work, "frames/s", ours, limit=limit)],
        "vehreid's time is from reading the tracks to writing labels.csv. "
        "The limit is PyAV decoding every frame on all cores, and converting none.",
    )


def cropping_rate(video: Path, tracks: Path, repeats: Repeats) -> float:
    return FRAMES / repeats.time(crop, video, tracks)


def decoding_rate(video: Path, repeats: Repeats) -> float:
    return FRAMES / repeats.time(decode, video)


def crop(video: Path, tracks: Path) -> None:
    add_crops(video, tracks, "gate", Path(tempfile.mkdtemp(dir=video.parent)), Settings())


def decode(video: Path) -> None:
    with av.open(str(video)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def place(frame: int, lane: int) -> tuple[int, int, int]:
    """The track, left and top of the vehicle in a lane."""
    passed, step = divmod(frame + lane * CROSSING // LANES, CROSSING)
    return passed * LANES + lane, step * (WIDTH + SIDE) // CROSSING - SIDE, 60 + lane * 340


def write_traffic(folder: Path) -> tuple[Path, Path]:
    """Squares of texture that cross a textured road, under a sensor's noise."""
    video, tracks = folder / "traffic.mp4", folder / "traffic.txt"
    road = Image.open(write_photos(folder / "road", 1, WIDTH)[0]).crop((0, 0, WIDTH, HEIGHT))
    vehicles = [Image.open(file) for file in write_photos(folder / "cars", LANES, SIDE, seed=1)]
    random = np.random.default_rng(0)
    with av.open(str(video), "w") as container:
        settings = {"preset": "veryfast", "b": str(BITS_PER_SECOND)}
        stream = container.add_stream("h264", FPS, settings, width=WIDTH, height=HEIGHT)
        packets = []
        for frame in range(CROSSING):
            picture = road.copy()
            for lane, vehicle in enumerate(vehicles):
                picture.paste(vehicle, place(frame, lane)[1:])
            noise = random.integers(6, size=(HEIGHT, WIDTH, 1), dtype=np.uint8)
            pixels = np.maximum(np.asarray(picture), 5) - noise
            packets += stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24"))
        packets += stream.encode()
        for start in range(0, FRAMES, CROSSING):
            for number, packet in enumerate(packets):
                again = av.Packet(bytes(packet))
                again.stream, again.time_base = stream, packet.time_base
                again.pts, again.dts = start + (packet.pts or 0), start + number - 2
                again.is_keyframe = packet.is_keyframe
                container.mux(again)
    boxes = ((frame + 1, *place(frame, lane)) for frame in range(FRAMES) for lane in range(LANES))
    tracks.write_text("".join(f"{','.join(map(str, box))},{SIDE},{SIDE}\n" for box in boxes))
    return video, tracks
