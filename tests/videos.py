"""Two short videos of rendered traffic, with a tracker's files and the truth about them."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from vehreid.data.synthetic import BACKGROUND
from vehreid.data.synthetic.bodywork import build_mesh
from vehreid.data.synthetic.cameras import draw_cameras
from vehreid.data.synthetic.render import photograph
from vehreid.data.synthetic.traffic import Sighting
from vehreid.data.synthetic.vehicles import draw_vehicle

CAMERAS = ("north", "south")
WIDTH, HEIGHT, FPS = 256, 144, 10
VEHICLE_SIZE, SPEED = 64, 16  # pixels, and pixels a frame
HEADWAY = 1.0  # seconds between one vehicle and the next
TRAVEL_TIME = 3.0  # seconds from north to south, give or take 0.2


class Recording(NamedTuple):
    camera: str
    video: Path
    tracks: Path  # MOT text
    vehicles: dict[int, str]  # by the tracker's number

    def vehicle_of(self, track):
        """For a `track` of `vehreid crops`, which ends with the tracker's number."""
        return self.vehicles[int(track.rpartition("-")[2])]


def render_videos(folder, shared=10, alone=2, seed=0):
    """north.mp4, north.txt, south.mp4 and south.txt. Both videos begin at the same moment.

    `shared` vehicles pass both cameras, and each camera sees `alone` more.
    """
    rng = np.random.default_rng(seed)
    routes = rng.permutation([*["north south"] * shared, *CAMERAS * alone])
    meshes = [build_mesh(draw_vehicle(rng)) for _ in routes]
    Path(folder).mkdir(parents=True, exist_ok=True)
    recordings = []
    for name, camera, delay in zip(CAMERAS, draw_cameras(2, rng), (0, TRAVEL_TIME), strict=True):
        seen = [n for n, route in enumerate(routes) if name in route]
        bearing = np.arctan2(camera.position[1], camera.position[0])
        passes = {}
        for track, n in zip(rng.permutation(len(seen)).tolist(), seen, strict=True):
            heading = bearing + 2.2 + rng.uniform(-0.1, 0.1)
            pose = Sighting(junction=0, track=0, time=0, position=np.zeros(2), heading=heading)
            photo = photograph(meshes[n], camera, pose, VEHICLE_SIZE, rng)
            enters = round((n * HEADWAY + delay) * FPS) + int(rng.integers(3))
            passes[track + 1] = n, photo, enters
        frames, lines = _film(passes)
        video, tracks = Path(folder, f"{name}.mp4"), Path(folder, f"{name}.txt")
        write_video(video, frames)
        tracks.write_text("".join(lines))
        vehicles = {track: f"v{n:02d}" for track, (n, _, _) in passes.items()}
        recordings.append(Recording(name, video, tracks, vehicles))
    return recordings


def _film(passes):
    frames, lines = [], []
    last = max(enters for _, _, enters in passes.values())
    for frame in range(last + (WIDTH + VEHICLE_SIZE) // SPEED + 1):
        picture = Image.new("RGB", (WIDTH, HEIGHT), (105, 110, 105))
        for track, (n, photo, enters) in passes.items():
            width, height = photo.image.size
            left, top = (frame - enters) * SPEED - width, 6 + n % 2 * (VEHICLE_SIZE + 4)
            if -width < left < WIDTH:
                outline = Image.fromarray(np.asarray(photo.mask) != BACKGROUND)
                picture.paste(photo.image, (left, top), outline)
                lines.append(f"{frame + 1},{track},{left},{top},{width},{height},0.9,-1,-1,-1\n")
        frames.append(np.asarray(picture))
    return frames, lines


def write_video(path, frames, seconds=None, rotation=0, codec="libx264", **muxer_options):
    """`seconds` are the frames' timestamps. A player turns them `rotation` degrees to the left."""
    with av.open(str(path), "w", options=muxer_options) as container:
        options = {"crf": "16", "preset": "veryfast", "g": "20"}
        stream = container.add_stream(codec, rate=FPS, options=options)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.thread_count = 1  # so that every machine writes the same bytes
        if seconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for n, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = n if seconds is None else round(seconds[n] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
