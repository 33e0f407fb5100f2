"""Saving the chosen boxes as images."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from vehreid import files
from vehreid.data.crops.choosing import in_picture
from vehreid.data.crops.footage import Footage
from vehreid.data.crops.motion import ENOUGH_FRAMES, Motion, travelling
from vehreid.data.crops.names import file_name
from vehreid.data.crops.tracks import Integers, Tracks, groups
from vehreid.errors import InputError
from vehreid.prefetch import prefetched

JPEG_QUALITY = 95
_AHEAD = 32  # crops that may wait for the disk while decoding goes on


def cut(footage: Footage, tracks: Tracks, chosen: Integers, folder: Path, check: bool) -> Integers:
    """Returns the rows whose crops are in the folder. Those already there are left alone."""

    def save(crop: tuple[int, Image.Image]) -> int:
        row, image = crop
        if not (file := folder / file_name(tracks.track[row], tracks.frame[row])).exists():
            with files.replacing(file) as partial:
                image.save(partial, "JPEG", quality=JPEG_QUALITY)
        return row

    is_new = not folder.exists()
    files.remove_partials(folder)
    try:
        saved = list(prefetched(save, _crops(footage, tracks, chosen, check), _AHEAD))
    except InputError:
        if is_new:  # they may be crops of the empty road
            shutil.rmtree(folder, ignore_errors=True)
        raise
    if len(chosen) and not saved:
        raise InputError(f"{footage.path} is damaged wherever a crop was to be taken")
    return np.array(saved, np.int64)


def _crops(
    footage: Footage, tracks: Tracks, chosen: Integers, check: bool
) -> Iterator[tuple[int, Image.Image]]:
    corners, motion = in_picture(tracks.corners, footage.size), Motion(footage.size)
    travels = travelling(tracks)
    wanted = {int(tracks.frame[rows[0]]): rows for rows in groups(chosen, tracks.frame[chosen])}
    for frame, picture in footage.read(wanted, int(tracks.frame[-1])):
        if check and len(motion) < ENOUGH_FRAMES:
            here = slice(*np.searchsorted(tracks.frame, [frame, frame + 1]))
            motion.add(picture, corners[here], travels[here])
            if len(motion) == min(ENOUGH_FRAMES, len(wanted)) and motion.misses_the_boxes():
                raise _misfit(footage, tracks)
        for row in wanted[frame].tolist():
            yield row, picture.crop(tuple(corners[row].tolist()))


def _misfit(footage: Footage, tracks: Tracks) -> InputError:
    (width, height), (right, bottom) = footage.size, tracks.corners[:, 2:].max(axis=0)
    return InputError(
        f"The tracks do not fit {footage.path}: what moves in it is not inside their boxes. It is "
        f"{width} x {height} pixels, and they reach {right:.0f} x {bottom:.0f}. They may be of "
        "another video, of another resolution (give it with --size), or of every Nth frame "
        "(give --stride). If they are right, add --no-motion-check"
    )
