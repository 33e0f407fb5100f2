"""What a gallery knows of an image besides its vector."""

from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

Time = float | datetime | time


class Sighting(NamedTuple):
    camera: str | None
    track: str | None
    time: float | None


UNLABELLED = Sighting(None, None, None)


class Entry(NamedTuple):
    """One name of an image. Byte-for-byte copies are one image with several names."""

    path: str
    digest: bytes  # of the file's contents
    stamp: str = ""  # while the file's is the same, so are its contents
    camera: str | None = None
    track: str | None = None
    time: float | None = None
    depth: int = 1  # levels up to the folder that goes when its disk does; 0 if it has no file
    mounted: bool = False  # whether that folder was a mount point

    @property
    def has_file(self) -> bool:
        return self.depth > 0

    def with_labels_of(self, earlier: "Entry") -> "Entry":
        """Labels that are not given again stay as they were."""
        return self._replace(
            camera=earlier.camera if self.camera is None else self.camera,
            track=earlier.track if self.track is None else self.track,
            time=earlier.time if self.time is None else self.time,
        )


Names = list[Entry]  # of one image, the oldest first


def as_given(seconds: float | None, kind: str | None) -> Time | None:
    """A stored time, as the kind of time that it was read from."""
    if seconds is None or kind in (None, "a number"):
        return seconds
    zone = UTC if "with a time zone" in str(kind) else None
    moment = datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=seconds)
    return moment.timetz() if "time of day" in str(kind) else moment
