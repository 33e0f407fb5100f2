"""Reading the tracks of some footage, and laying them on its frames and pixels."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from vehreid.data.crops.footage import Footage
from vehreid.data.crops.frames import FrameFolder
from vehreid.data.crops.mot import read_mot
from vehreid.data.crops.settings import Numbering, Settings, Size
from vehreid.data.crops.tracks import (
    LARGEST_SHARE,
    UNTRACKED,
    Floats,
    Tracks,
    of_classes,
    tidied,
    without_doubles,
)
from vehreid.data.crops.ultralytics import (
    frames_of_images,
    frames_of_video,
    label_files,
    read_ultralytics,
)
from vehreid.errors import InputError

log = logging.getLogger(__name__)

_MOST_OUTSIDE = 0.2  # of the boxes. A tracker follows a vehicle for a moment after it has left


def read_tracks(path: Path, footage: Footage, settings: Settings) -> Tracks:
    """With the footage's own frame numbers, from 0, and its upright pixels."""
    if path.is_dir():
        tracks, settings = _read_folder(path, footage, settings)
    else:
        tracks = _read_file(path, settings)
    tracks = without_doubles(tracks, path)
    tracks = _on_frames(tracks, path, footage, settings)
    corners = _in_pixels(tracks.corners, footage, settings.size, shares=path.is_dir())
    _refuse_other_sizes(corners, path, footage, settings.size)
    return replace(tracks, corners=corners)


def _read_file(file: Path, settings: Settings) -> Tracks:
    tracks = of_classes(tidied(read_mot(file), file), settings.classes, file)
    ignored = tracks.confidence == 0  # a gt.txt's flag, which MOT17's has on all its vehicles
    return tracks if ignored[tracks.track != UNTRACKED].all() else tracks.untracking(ignored)


def _read_folder(folder: Path, footage: Footage, settings: Settings) -> tuple[Tracks, Settings]:
    """Files that are named after images need no numbering, so the settings may change."""
    files, frames = label_files(folder), {}
    if isinstance(footage, FrameFolder):
        frames = frames_of_images(files, footage.files)
    if frames:
        settings = replace(settings, first_frame=0, stride=1, numbering=Numbering.ORDER)
    else:
        frames = frames_of_video(files, None if footage.path.is_dir() else footage.path.stem)
    return of_classes(tidied(read_ultralytics(frames), folder), settings.classes, folder), settings


def _on_frames(tracks: Tracks, path: Path, footage: Footage, settings: Settings) -> Tracks:
    first, earliest = settings.first_frame, int(tracks.frame[0])
    if first is None:
        first = min(earliest, 1)
        if first == 0:
            log.info("%s has a frame 0, so its frames are counted from 0.", path)
    if earliest < first:
        raise InputError(f"{path} has a frame {earliest}, which is before --first-frame {first}")
    # With a stride, Ultralytics looks at the last frame of each run.
    tracks = replace(tracks, frame=(tracks.frame - first + 1) * settings.stride - 1)
    if isinstance(footage, FrameFolder):
        footage.number(tracks.frame + first, first, settings.numbering)
        tracks = tracks.untracking(footage.lacks(tracks.frame))
    return tracks


def _in_pixels(corners: Floats, footage: Footage, seen: Size | None, shares: bool) -> Floats:
    if not shares:
        if seen is None:
            return corners
        corners = corners / (seen * 2)
    (width, height), (seen_width, seen_height) = footage.size, seen or footage.size
    if footage.rotation % 180 and (width - height) * (seen_width - seen_height) < 0:
        for _ in range(footage.rotation // 90):  # the tracker saw the video on its side
            left, top, right, bottom = corners.T
            corners = np.column_stack([top, 1 - right, bottom, 1 - left])
    return corners * (footage.size * 2)


def _refuse_other_sizes(corners: Floats, path: Path, footage: Footage, seen: Size | None) -> None:
    if corners.max() <= LARGEST_SHARE and seen is None:
        raise InputError(
            f"The boxes of {path} look like shares of the picture, but MOT text is in pixels. "
            "If they are the left, top, width and height as shares, add --size 1x1"
        )
    outside = ((corners[:, :2] >= footage.size) | (corners[:, 2:] <= 0)).any(axis=1).mean()
    if outside > _MOST_OUTSIDE:
        width, height = footage.size
        right, bottom = corners[:, 2:].max(axis=0)
        advice = "If the tracker saw another resolution, give it with --size WIDTHxHEIGHT"
        if footage.rotation % 180:
            advice += f". If it did not turn this video upright, that is --size {height}x{width}"
        raise InputError(
            f"{outside:.0%} of the boxes of {path} lie outside {footage.path}, which is {width} x "
            f"{height} pixels. They reach {right:.0f} x {bottom:.0f}. {advice}"
        )
