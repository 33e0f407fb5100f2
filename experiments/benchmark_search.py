"""Time `vehreid --help`, one search of 10,000 images, and adding 100 images to 100,000.

    python experiments/benchmark_search.py MODEL [--index-type TYPE]

MODEL is a model.safetensors, which is exported first, or an export. The galleries are filled with
random vectors, and the images are noise. Each figure is the median of five runs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import vehreid
from vehreid.retrieval import approximate
from vehreid.retrieval.distances import normalize_in_place, spans
from vehreid.retrieval.gallery_store import Entry, GalleryStore

RUNS, SEARCHED, LARGE, ADDED = 5, 10_000, 100_000, 100
RANDOM = np.random.default_rng(0)


def cpu_seconds() -> float:
    """Of this process and its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def report(name: str, work: Callable[[int], object]) -> None:
    wall, cpu = [], []
    for run in range(RUNS):
        start, cpu_start = time.perf_counter(), cpu_seconds()
        work(run)
        wall.append(time.perf_counter() - start)
        cpu.append(cpu_seconds() - cpu_start)
    print(f"{name:<44}{statistics.median(wall):7.3f} s{statistics.median(cpu):9.3f} CPU s")


def command(*arguments: object) -> None:
    program = Path(sys.executable).with_name("vehreid")
    subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def fill(folder: Path, size: int) -> None:
    store = GalleryStore(folder)
    for span in spans(size - store.count(), 10_000):
        digests = [RANDOM.bytes(16) for _ in range(span.start, span.stop)]
        vectors = RANDOM.standard_normal((len(digests), store.width), dtype=np.float32)
        entries = [Entry(f"/cameras/{digest.hex()}.jpg", digest, "") for digest in digests]
        store.add(entries, normalize_in_place(vectors).astype(np.float32))
    approximate.refresh(store)


def write_images(folder: Path) -> list[Path]:
    folder.mkdir()
    paths = [folder / f"{number}.jpg" for number in range(ADDED)]
    for path in paths:
        Image.fromarray(RANDOM.integers(256, size=(96, 96, 3), dtype=np.uint8)).save(path)
    return paths


def benchmark(model: Path, index_type: str, scratch: Path) -> None:
    if model.suffix != ".onnx":
        command("export", model, model := scratch / "model.onnx")
    images = [write_images(scratch / f"images{run}") for run in range(RUNS)]
    gallery = vehreid.Gallery(scratch / "gallery", model, index_type)
    print(f"{gallery.model.header.kind}, {gallery.model.embed([]).shape[1]} wide, {index_type}")

    report("vehreid --help", lambda _: command("--help"))
    fill(gallery.folder, SEARCHED)
    report(
        f"vehreid search, {SEARCHED:,} images",
        lambda run: command("search", gallery.folder, images[run][0]),
    )
    fill(gallery.folder, LARGE)
    report(f"embedding {ADDED} images", lambda run: gallery.model.embed(images[run]))
    report(
        f"opening a gallery of {LARGE:,} and adding them",
        lambda run: vehreid.Gallery(gallery.folder, gallery.model).add(images[run]),
    )
    assert len(gallery) == LARGE + RUNS * ADDED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--index-type", default="Flat")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(arguments.model, arguments.index_type, Path(scratch))


if __name__ == "__main__":
    main()
