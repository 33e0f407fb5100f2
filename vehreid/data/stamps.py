"""Telling that a file has not changed, without reading it."""

import os
import stat
import time

# File times are coarse, up to 2 s, so a file this fresh could change again and keep its stamp.
SETTLING_SECONDS = 2


def stamp(file: str) -> str:
    """While this stays the same, so do the file's contents. Empty if it is too soon to tell."""
    status = os.stat(file)  # noqa: PTH116 (a Path per file would double the time)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never end
        raise OSError(0, "not a regular file", file)
    if status.st_ctime >= time.time() - SETTLING_SECONDS:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
