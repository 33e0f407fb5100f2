"""What Ultralytics writes with save_txt=True: a folder with a file for each frame."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vehreid.data.crops.grid import Grid, read_lines
from vehreid.data.crops.tracks import LARGEST_SHARE, UNTRACKED, Tracks
from vehreid.data.images import is_system_name
from vehreid.data.readers.text import composed
from vehreid.errors import InputError

_LAYOUT = "class cx cy width height confidence id"
_OF_A_VIDEO = re.compile(r"(.*)_(\d{1,12})")


def label_files(folder: Path) -> list[Path]:
    """Those of a labels folder, or of the run's folder that holds it."""
    folder = folder / "labels" if (folder / "labels").is_dir() else folder
    files = [file for file in sorted(folder.glob("*.txt")) if not is_system_name(file.name)]
    if not files:
        raise InputError(
            f"{folder} holds no tracks. Give a MOT file, or the labels folder that Ultralytics "
            "writes with save_txt=True"
        )
    return files


def frames_of_images(files: list[Path], images: list[Path]) -> dict[Path, int]:
    """Where each file's image is among the images. Empty if files are not named after them."""
    places = {composed(image.stem): place for place, image in enumerate(images)}
    frames = {file: places[name] for file in files if (name := composed(file.stem)) in places}
    strays = [file for file in files if file not in frames and file.name != "classes.txt"]
    if frames and strays:
        raise InputError(
            f"{len(strays):,} file(s) of tracks, such as {strays[0]}, have no image in "
            f"{images[0].parent}. Are they of other footage? If not, delete them"
        )
    return frames


def frames_of_video(files: list[Path], video: str | None) -> dict[Path, int]:
    """The files that are named VIDEO_FRAME.txt. With no name, any one video will do."""
    videos = defaultdict[str, dict[Path, int]](dict)
    for file in files:
        if named := _OF_A_VIDEO.fullmatch(composed(file.stem)):
            videos[named[1]][file] = int(named[2])
    if video is None and len(videos) == 1:
        return videos.popitem()[1]
    if video and composed(video) in videos:
        return videos[composed(video)]
    expected = f"named {video}_FRAME.txt" if video else "named as the frames are"
    raise InputError(
        f"{files[0].parent} holds no file {expected}, but such as {files[0].name}. "
        + (
            f"These are the tracks of {', '.join(list(videos)[:5])}. Give the footage the name "
            "that it had when it was tracked"
            if videos
            else "For MOT text, give the file itself"
        )
    )


def read_ultralytics(frames: Mapping[Path, int]) -> Tracks:
    """The corners are shares of the picture."""
    places = [(file, *line) for file in frames for line in read_lines(file).items()]
    if not places:
        raise InputError(f"{next(iter(frames)).parent} holds no boxes: its files are empty")
    rows = [line.split() for _, _, line in places]
    widths = np.array(list(map(len, rows)))
    # A box that the tracker has not yet confirmed has no id.
    lines = [" ".join(cells + ["-1"] * (7 - len(cells) if len(cells) > 4 else 0)) for cells in rows]
    grid = Grid(lines, None, lambda row: "{}, line {}".format(*places[row]))
    if widths.max() > 7:
        cause = f"expected '{_LAYOUT}', but there are {widths.max()} values"
        raise grid.error(int(widths.argmax()), f"{cause}. Track with a model that detects boxes")
    values = grid.numbers({name: at for at, name in enumerate(_LAYOUT.split())})
    centres, sizes, sixth = values[:, 1:3], values[:, 3:5], values[:, 5]
    if (large := (values[:, 1:5] > LARGEST_SHARE).any(axis=1)).any():
        cause = "the box is in pixels, but Ultralytics gives shares of the picture, from 0 to 1"
        raise grid.error(int(large.argmax()), cause)
    has_confidence = widths.min() > 5 and (widths.max() == 7 or ((sixth > 0) & (sixth < 1)).any())
    if widths.max() == 7 and not has_confidence:
        raise grid.error(int(widths.argmin()), "it has no confidence, though other lines have one")
    return Tracks(
        frame=np.array([frames[file] for file, _, _ in places]),
        track=grid.whole(values[:, 6] if has_confidence else sixth, "track", least=UNTRACKED),
        corners=np.hstack([centres - sizes / 2, centres + sizes / 2]),
        confidence=sixth.clip(0, 1) if has_confidence else np.ones(len(values)),
        visibility=np.ones(len(values)),
        kind=grid.whole(values[:, 0], "class", least=0).astype(str),
    )
