"""What a video's packets tell without being decoded. Its header alone is often wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import av
from av.container import InputContainer


class Packets(NamedTuple):
    number: int  # no fewer than there are frames
    reached: float  # seconds
    promised: float  # seconds, by the header
    holes: set[int]  # the packets before which a part of the file could not be read
    some_are_lost: bool  # at an unknown place


def survey(container: InputContainer, stream: av.VideoStream) -> Packets:
    number, reached, latest, holes = 0, 0.0, 0, set()
    with _complaints() as complaints:
        for packet in container.demux():
            if any(source == container.format.name for _, source, _ in complaints):
                holes.add(number)
            complaints.clear()
            if packet.size and packet.stream_index == stream.index:
                number, latest = number + 1, packet.dts or latest
            if packet.pts is not None and packet.time_base:
                ends = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                reached = max(reached, ends)
    # An AVI file's timestamps count the frames that were found, so they close over a hole.
    step = round(stream.frames / max(number, 1))
    lost = container.format.name == "avi" and stream.frames - latest > step
    return Packets(number, reached, (container.duration or 0) / av.time_base, holes, lost)


@contextmanager
def _complaints() -> Iterator[list[tuple[int, str, str]]]:
    """FFmpeg steps over what it cannot read, and says so only in its log."""
    level, skipping = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as logged:
            yield logged
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skipping)
