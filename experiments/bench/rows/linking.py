"""Linking tracks into vehicles"""

import time
from pathlib import Path

import numpy as np

import vehreid
from experiments.bench.processes import in_own_process, peak_megabytes
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render
from experiments.bench.traffic import draw_traffic
from vehreid.gallery.entries import Entry
from vehreid.gallery.store import GalleryStore
from vehreid.gallery.tables import Settings
from vehreid.report.link_files import write_linked
from vehreid.scoring.distances import spans

TRACKS = 25_000, 50_000, 100_000
CAMERAS, WIDTH = 16, 2688  # the width of PSA at size=small
PASSES = 1, 1, 2, 6  # cameras, for each vehicle in turn


def measure(bench: Bench) -> str:
    if "vehreid" not in bench.contenders:
        return "Not measured: only vehreid links tracks.\n"
    lines = []
    for tracks in TRACKS:
        folder = bench.new_folder()
        in_own_process(fill, folder / "gallery", tracks)
        seconds, peak = in_own_process(linking, folder)
        lines.append(Line(f"{tracks:,} tracks", "s", seconds))
        beyond = peak - 4 * tracks * WIDTH / 1e6
        lines.append(Line(f"{tracks:,} tracks, peak memory beyond the vectors", "MB", beyond))
    return render(
        lines,
        f"From reading the gallery to writing the tables and the page, once. The {CAMERAS} cameras "
        f"have times, and each track is one made-up vector of {WIDTH:,} numbers, with no photo.",
    )


def fill(folder: Path, tracks: int) -> None:
    passes = np.tile(PASSES, tracks // sum(PASSES))
    traffic = draw_traffic(passes, CAMERAS, WIDTH)
    entries = [
        Entry(str(row), b"%d" % row, camera=f"c{camera}", track=str(row), time=time, depth=0)
        for row, (camera, time) in enumerate(zip(traffic.camera, traffic.time, strict=True))
    ]
    store = GalleryStore(folder, Settings(model="made-up", width=WIDTH))
    for part in spans(len(entries), 10_000):
        store.add(entries[part], traffic.vectors[part])


def linking(folder: Path) -> tuple[float, float]:
    """The seconds, and the process's peak memory in megabytes."""
    started = time.perf_counter()
    write_linked(vehreid.Gallery(folder / "gallery").link(), folder / "vehicles.csv")
    return time.perf_counter() - started, peak_megabytes()
