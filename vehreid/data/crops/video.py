"""A video file, decoded once from its start, as trackers decode it."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from vehreid.console import track
from vehreid.data.crops.footage import Picture, sampled_digest
from vehreid.errors import InputError

try:
    import av
    from av.container import InputContainer

    from vehreid.data.crops.decoded import Decoded
    from vehreid.data.crops.packets import survey
except ImportError:
    raise InputError("Reading a video needs the video extra: pip install av") from None

log = logging.getLogger(__name__)

_SLACK = 1.0  # seconds by which timestamps may be out of order, or a header's length be wrong


class Video:
    def __init__(self, path: Path, fps: float | None, skip_damage: bool = False) -> None:
        self.path, self.fps, self.skip_damage = path, fps, skip_damage
        self._times: list[float] = []
        with self._opened() as (container, stream):
            frames = (frame for frame in _frames(container, stream) if frame is not None)
            if (first := next(frames, None)) is None:
                raise InputError(f"{path} is damaged or empty: no frame of it can be decoded")
        self.rotation = round(first.rotation / 90) % 4 * 90
        self._stored_size = first.width, first.height
        self.size = (first.height, first.width) if self.rotation % 180 else self._stored_size

    def digest(self) -> str:
        return sampled_digest(self.path)

    def read(self, wanted: Collection[int], last: int) -> Iterator[tuple[int, Picture]]:
        holes = self._holes_before(last)
        times, spoilt = [], 0
        with self._opened() as (container, stream):
            frames = self._judged(_frames(container, stream), holes)
            numbers = track(range(last + 1), "Cutting crops")
            for number, (frame, intact) in zip(numbers, frames, strict=False):
                times.append(self._time_of(frame, number))
                if number in wanted and intact:
                    yield number, self._picture(frame)
                spoilt += not intact
        if len(times) <= last:
            raise self._too_short(len(times), last)
        if spoilt:
            log.warning("%s is damaged. No crop is taken from %d frame(s).", self.path, spoilt)
        self._times = self._in_order(times)

    def seconds(self, frame: int) -> float:
        return self._times[frame] - self._times[0]

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        try:
            # An absolute path is never taken for the address of a stream.
            with av.open(str(self.path.absolute())) as container:
                stream = container.streams.best("video")
                if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
                    raise InputError(f"{self.path} holds no video")
                stream.codec_context.thread_type = "AUTO"
                try:
                    yield container, stream
                finally:
                    # Freeing a decoder holds the GIL, which its threads may need in order to log.
                    stream.codec_context.flush_buffers()
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path} cannot be read: {error.strerror}. It may be damaged, cut short, "
                "or not a video"
            ) from None

    def _holes_before(self, last: int) -> set[int]:
        """Whatever can be refused without decoding is refused here."""
        with self._opened() as opened:
            number, reached, promised, holes, some_are_lost = survey(*opened)
        if 0 < reached < promised - _SLACK:
            cut = f"{self.path} is cut short: it ends at {reached:.1f} s of {promised:.1f} s"
            if number <= last:
                raise InputError(f"{cut}, before the tracks do")
            log.warning("%s. The tracks end before that.", cut)
        holes = {hole for hole in holes if hole <= last and hole < number}
        if holes and not self.skip_damage:
            raise self._damaged(f"near frame {min(holes) + 1:,}")
        if number <= last:
            raise self._too_short(number, last)
        if some_are_lost and not self.skip_damage:
            raise self._damaged("or cut short: it holds fewer frames than its header says")
        return holes

    def _damaged(self, how: str) -> InputError:
        return InputError(
            f"{self.path} is damaged {how}. Where frames are lost, later boxes would land on the "
            "wrong ones. If the tracker read this same damaged file, add --skip-damage"
        )

    def _too_short(self, count: int, last: int) -> InputError:
        return InputError(
            f"{self.path} has {count:,} frames, but the tracks need {last + 1:,}. Either the video "
            "is damaged or cut short, or they are the tracks of another"
        )

    def _judged(
        self, frames: Iterator[av.VideoFrame | None], holes: set[int]
    ) -> Iterator[tuple[av.VideoFrame, bool]]:
        """Each frame, and whether it is intact. Damage spreads until the next key frame."""
        intact, count = True, 0
        for frame in frames:
            if frame is None or frame.is_corrupt or count in holes:
                if not self.skip_damage:
                    raise self._damaged(f"near frame {count + 1:,}")
                intact = False
            if frame is not None:
                intact |= bool(frame.key_frame) and not frame.is_corrupt
                count += 1
                yield frame, intact

    def _time_of(self, frame: av.VideoFrame, number: int) -> float:
        if self.fps:
            return number / self.fps
        if frame.time is None:
            raise InputError(f"{self.path} has no timestamps. Give its frame rate with --fps")
        return frame.time

    def _in_order(self, times: list[float]) -> list[float]:
        """AVI files stamp frames in the order of decoding, which is not that of showing."""
        for number, (time, latest) in enumerate(zip(times, accumulate(times, max), strict=True)):
            if time < latest - _SLACK:
                raise InputError(
                    f"The timestamps of {self.path} jump back at frame {number + 1:,}, as where "
                    "recordings were joined. To count time by frames, give --fps"
                )
        return sorted(times)

    def _picture(self, frame: av.VideoFrame) -> Picture:
        if (frame.width, frame.height) != self._stored_size:
            raise InputError(f"{self.path} changes its resolution. Split it, and track each part")
        return Decoded(frame, self.rotation)


def _frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame | None]:
    """None marks damage. A recording may begin between key frames, which is none."""
    begun = False
    for packet in container.demux(stream):
        try:
            frames, damaged = stream.decode(packet), packet.is_corrupt
        except av.InvalidDataError:
            frames, damaged = [], True
        if damaged and begun:
            yield None
        begun |= bool(frames) or packet.is_keyframe
        yield from frames
