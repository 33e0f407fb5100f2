"""Searching and adding to a gallery, with exported `small` models"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import vehreid
from experiments.bench.jobs import write_untrained_model
from experiments.bench.photos import write_photos
from experiments.bench.processes import in_own_process, python, run
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render
from experiments.bench.timing import Repeats
from vehreid.gallery import approximate
from vehreid.gallery.entries import Entry
from vehreid.gallery.store import GalleryStore
from vehreid.scoring.distances import normalize_in_place, spans

MODELS = {"VAMI": ["stage=contrastive", "size=small"], "PSA": ["stage=psa", "size=small"]}
SEARCHED = 10_000, 100_000
ADDED, PHOTO_SIDE = 100, 96
IMPORTS = "import faiss, onnxruntime, PIL.Image"
PROGRAM = Path(sys.executable).with_name("vehreid")


def measure(bench: Bench) -> str:
    if "vehreid" not in bench.contenders:
        return "Not measured: only vehreid has a search.\n"
    time = bench.repeats.time
    lines = [Line("vehreid --help", "s", time(run, PROGRAM, "--help"))]
    imports = time(python, "-c", IMPORTS)
    lines += [line for name in MODELS for line in lines_of(bench, name, imports)]
    return render(
        lines,
        f"Commands are whole processes, and a search's limit is `{IMPORTS}`. The limit of adding "
        "photos is embedding them. The galleries hold random vectors.",
    )


def lines_of(bench: Bench, name: str, imports: float) -> Iterator[Line]:
    folder, repeats = bench.new_folder(), bench.repeats
    model, gallery = folder / "model.onnx", folder / "gallery"
    run(PROGRAM, "export", in_own_process(write_untrained_model, folder, MODELS[name]), model)
    photos = [
        write_photos(bench.new_folder(), ADDED, PHOTO_SIDE, seed) for seed in range(repeats.runs)
    ]
    for size in SEARCHED:
        in_own_process(fill, gallery, model, size)
        seconds = repeats.time(run, PROGRAM, "search", gallery, photos[0][0])
        yield Line(f"{name}: vehreid search of {size:,}", "s", seconds, limit=imports)
    yield Line(
        f"{name}: opening a gallery of {SEARCHED[-1]:,} and adding {ADDED}",
        "s",
        in_own_process(adding, gallery, model, photos, repeats),
        limit=bench.run("limit", embedding, model, photos[0], repeats),
    )


def fill(folder: Path, model: Path, size: int) -> None:
    vehreid.Gallery(folder, model)
    store, random = GalleryStore(folder), np.random.default_rng(size)
    for span in spans(size - store.count(), 10_000):
        digests = [random.bytes(16) for _ in range(span.start, span.stop)]
        vectors = random.standard_normal((len(digests), store.width), dtype=np.float32)
        entries = [Entry(f"/cameras/{digest.hex()}.jpg", digest, "") for digest in digests]
        store.add(entries, normalize_in_place(vectors).astype(np.float32))
    approximate.refresh(store)


def adding(gallery: Path, model_file: Path, photos: list[list[Path]], repeats: Repeats) -> float:
    """Each run needs photos of its own, since known ones are skipped."""
    model = vehreid.load(model_file)

    def add() -> None:
        new = photos.pop()
        indexed = vehreid.Gallery(gallery, model).add(new)
        assert indexed.added == len(new)

    return repeats.time(add)


def embedding(model_file: Path, photos: list[Path], repeats: Repeats) -> float:
    return repeats.time(vehreid.load(model_file).embed, photos)
