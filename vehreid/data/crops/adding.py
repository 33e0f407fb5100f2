"""Adding one recording to a folder of crops."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from vehreid import files
from vehreid.data.crops.choosing import choose
from vehreid.data.crops.clock import Clock
from vehreid.data.crops.cutting import cut
from vehreid.data.crops.fitting import read_tracks
from vehreid.data.crops.footage import Footage
from vehreid.data.crops.frames import FrameFolder
from vehreid.data.crops.names import Names, checked_camera, file_name
from vehreid.data.crops.recording import Crop, Recording
from vehreid.data.crops.settings import Settings
from vehreid.data.crops.sheet import Sheet, editing
from vehreid.data.crops.tracks import Integers, Tracks
from vehreid.data.readers.spellings import camera_key
from vehreid.data.readers.table import Table
from vehreid.errors import InputError

_TIMED_WITH = ".clock"  # in a recording's folder: the options that its rows' times came from


@dataclass(frozen=True)
class Added:
    table: str
    camera: str
    tracks: int  # in the tracker's file, of the classes that were asked for
    skipped_tracks: int  # for want of a usable box
    added: int  # rows
    removed: int
    retimed: bool
    rows: int  # in the whole table


def add_crops(
    source: Path, tracks_path: Path, camera: str, output: Path, settings: Settings
) -> Added:
    camera = checked_camera(camera)
    clock = None if settings.start is None else Clock.starting(settings.start)
    footage = _open(source, settings)
    tracks = read_tracks(tracks_path, footage, settings)
    chosen = choose(tracks, footage.size, settings.per_track, settings.min_size)
    count = len(tracks.rows_by_track())
    if not len(chosen):
        raise InputError(
            f"None of the {count:,} track(s) of {tracks_path} has a usable box: each is a sliver, "
            f"hidden, or under --min-size {settings.min_size} pixels"
        )
    recipe = f"{tracks.digest()} {settings.per_track} {settings.min_size}"
    recording = Recording(camera, Names.of(camera, source, footage.digest(), recipe), clock)
    table = output / "labels.csv"
    files.require_writable(table)
    with FileLock(output / ".locks" / recording.names.recording):
        added, removed, retimed = _add(recording, footage, tracks, chosen, table, settings)
    skipped = count - len(set(tracks.track[chosen].tolist()))
    rows = len(Sheet(table).rows)
    return Added(str(table), camera, count, skipped, added, removed, retimed, rows)


def _open(source: Path, settings: Settings) -> Footage:
    if source.is_dir():
        if settings.start is not None and not settings.fps:
            raise InputError("A folder of frames has no timestamps, so --start needs --fps")
        return FrameFolder(source, settings.fps)
    if not source.is_file():
        raise InputError(f"{source}: no such video or folder")
    from vehreid.data.crops.video import Video  # which needs an extra

    return Video(source, settings.fps, settings.skip_damage)


def _add(
    recording: Recording,
    footage: Footage,
    tracks: Tracks,
    chosen: Integers,
    table: Path,
    settings: Settings,
) -> tuple[int, int, bool]:
    """Returns how many rows were added and removed, and whether earlier ones got new times."""
    output, sheet = table.parent, Sheet(table)
    current, outdated, others = recording.listed(sheet)
    if outdated and not settings.replace:
        raise InputError(
            f"{table} already lists {len(outdated):,} crops of this recording, cut from other "
            "tracks or with other options. Add --replace to delete them, with their rows"
        )
    place = next(iter(current)).rpartition("/")[0] if current else recording.names.folder
    folder, timing = output / place, f"{recording.clock} {settings.fps}"
    paths = {row: f"{place}/{file_name(tracks.track[row], tracks.frame[row])}" for row in chosen}
    retimed = bool(current and (recording.clock or settings.fps)) and not _timed(folder, timing)
    entering = bool(retimed or outdated or not current)
    if current:  # a row that the user has deleted stays deleted
        chosen = chosen[[paths[row] in current for row in chosen]]
    if entering and (settings.fps or not footage.path.is_dir()):
        recording.clock_beside(sheet)  # any objection comes before the long work
        if recording.clock:
            _refuse_same_start(recording, sheet.table(others), output, timing)
    if entering or not all((output / paths[row]).exists() for row in chosen):
        chosen = cut(footage, tracks, chosen, folder, settings.motion_check)
    if entering:
        crops = {paths[r]: Crop(tracks.track[r], footage.seconds(tracks.frame[r])) for r in chosen}
        (folder / _TIMED_WITH).unlink(missing_ok=True)
        with editing(table) as sheet:
            recording.enter(sheet, crops)
        files.write(folder / _TIMED_WITH, timing)
        _delete(output / path for path in outdated)
    return 0 if current else len(chosen), len(outdated), retimed


def _refuse_same_start(recording: Recording, others: Table, output: Path, timing: str) -> None:
    """Such as a longer or converted copy, whose vehicles would all be listed twice."""
    folders = (path.rpartition("/")[0] for path in others["path"])
    for camera, folder in dict.fromkeys(zip(others["camera"], folders, strict=True)):
        if camera_key(camera) == camera_key(recording.camera) and _timed(output / folder, timing):
            raise InputError(
                f"The recording of this camera in {output / folder} has the same --start. If "
                "this is another copy of it, delete that one's rows from labels.csv first"
            )


def _timed(folder: Path, timing: str) -> bool:
    return (folder / _TIMED_WITH).exists() and (folder / _TIMED_WITH).read_text() == timing


def _delete(crops: Iterable[Path]) -> None:
    """And their folders, unless these hold something else."""
    folders = set()
    for crop in crops:
        crop.unlink(missing_ok=True)
        folders.add(crop.parent)
    for folder in folders:
        (folder / _TIMED_WITH).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
