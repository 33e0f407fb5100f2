"""The command that cuts a tracker's boxes out of footage."""

import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vehreid.cli.options import AsJson, print_json
from vehreid.console import printable
from vehreid.data.crops.settings import Numbering, Settings, Size
from vehreid.errors import InputError


def crops(
    footage: Annotated[
        Path, Argument(metavar="VIDEO_OR_FRAMES", help="A video, or a folder of its frames.")
    ],
    tracks: Annotated[
        Path, Argument(metavar="TRACKS", help="A MOT text file, or Ultralytics' labels folder.")
    ],
    camera: Annotated[str, Option(metavar="NAME", help="The camera that recorded it.")],
    output: Annotated[Path, Option(metavar="DIR", help="For the crops and labels.csv.")],
    start: Annotated[
        str | None,
        Option(metavar="TIME", help="Of the first frame: 2024-01-31T08:15:00, or seconds."),
    ] = None,
    fps: Annotated[
        float | None, Option(help="For a folder of frames, or in place of a video's timestamps.")
    ] = None,
    per_track: Annotated[int, Option(min=1, help="The most crops of each track.")] = 4,
    min_size: Annotated[int, Option(min=1, help="The shortest side of a crop, in pixels.")] = 16,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="CLASS", help="Only tracks of this class. Repeatable."),
    ] = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="The resolution that the tracker saw, if another.")
    ] = None,
    first_frame: Annotated[
        int | None, Option(min=0, max=2**40, help="The tracker's number for the first frame.")
    ] = None,
    stride: Annotated[int, Option(min=1, max=1000, help="Ultralytics' vid_stride.")] = 1,
    numbering: Annotated[
        Numbering | None, Option(help="Whether frame 7 is the seventh image, or the one named 7.")
    ] = None,
    replace: Annotated[
        bool,
        Option("--replace", help="Delete this recording's crops from other tracks or options."),
    ] = False,
    skip_damage: Annotated[
        bool, Option("--skip-damage", help="Go on past damage, if the tracker read the same file.")
    ] = False,
    motion_check: Annotated[bool, Option(help="Refuse boxes that miss what moves.")] = True,
    as_json: AsJson = False,
) -> None:
    """Cut a few good crops of each track, and list their camera, track and time in labels.csv."""
    from vehreid.data.crops.adding import add_crops

    if fps is not None and not 1e-6 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps:g}")
    settings = Settings(
        start=start,
        fps=fps,
        per_track=per_track,
        min_size=min_size,
        classes=tuple(name.strip() for given in classes or () for name in given.split(",")),
        size=None if size is None else _parse_size(size),
        first_frame=first_frame,
        stride=stride,
        numbering=numbering,
        replace=replace,
        skip_damage=skip_damage,
        motion_check=motion_check,
    )
    done = add_crops(footage, tracks, camera, output.expanduser(), settings)
    if as_json:
        print_json(asdict(done))
        return
    if done.added:
        print(f"{done.added:,} crops of {done.tracks - done.skipped_tracks:,} tracks added.")
    else:
        print(f"This recording is listed already{'; its times are set anew' * done.retimed}.")
    if done.skipped_tracks:
        print(f"{done.skipped_tracks:,} track(s) skipped, as too small, cut off or hidden.")
    if done.removed:
        print(f"{done.removed:,} earlier crops deleted.")
    print(f"{printable(done.table)} has {done.rows:,} rows.")


def _parse_size(text: str) -> Size:
    if not (size := re.fullmatch(r"\s*([1-9]\d{0,5})\s*[^\d\s.]\s*([1-9]\d{0,5})\s*", text)):
        raise InputError(f"--size is {text!r}. Give a width and a height, as 1280x720")
    return int(size[1]), int(size[2])
