"""Embedding a folder of JPEGs, with the model loaded"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import vehreid
from experiments.bench import fast_reid, networks, plain
from experiments.bench.jobs import within, write_untrained_model
from experiments.bench.photos import VERI_SIDE, write_photos
from experiments.bench.processes import in_own_process
from experiments.bench.rows.accuracy import train_ours
from experiments.bench.setting import Bench
from experiments.bench.table import Line, render
from experiments.bench.timing import Repeats
from vehreid.data.images import decode_all
from vehreid.data.readers import read_dataset
from vehreid.data.records import Dataset
from vehreid.inference.model import BATCH_SIZE
from vehreid.job_files import MODEL
from vehreid.memory import keep_freed_memory
from vehreid.training.entry.python import compose_job

PHOTOS = {networks.SMALL: 384, networks.LARGE: 64}  # on a CPU
GPU_FACTOR = 64
WARM_UP = 4  # photos

Embed = Callable[[Sequence[Path]], NDArray[np.float32]]


def measure(bench: Bench) -> str:
    return render(
        [line(bench, network) for network in PHOTOS],
        "The limit is vehreid's network alone, on decoded pixels.",
        accuracy_lost(bench),
    )


def line(bench: Bench, network: networks.ResNet) -> Line:
    count = PHOTOS[network] * (GPU_FACTOR if bench.machine.has_gpu else 1)
    work = write_photos(bench.new_folder(), count, VERI_SIDE), bench.repeats
    model = in_own_process(write_untrained_model, bench.new_folder(), network.overrides())
    return Line(
        f"{network}, {count:,} photos",
        "images/s",
        bench.run("vehreid", rate, partial(embedder, model), *work),
        bench.run_peer(peer_rate, network, *work),
        bench.run("plain", rate, partial(plain.embedder, model), *work),
        bench.run("limit", network_rate, model, *work),
    )


def embedder(model: Path) -> Embed:
    return vehreid.load(model).embed


def rate(load: Callable[[], Embed], paths: list[Path], repeats: Repeats) -> float:
    embed = load()
    embed(paths[:WARM_UP])
    return len(paths) / repeats.time(embed, paths)


def peer_rate(
    checkout: Path, network: networks.ResNet, paths: list[Path], repeats: Repeats
) -> float:
    return rate(partial(fast_reid.embedder, checkout, network.peer_settings()), paths, repeats)


def network_rate(model_file: Path, paths: list[Path], repeats: Repeats) -> float:
    keep_freed_memory()
    model = vehreid.load(model_file)
    pixels = decode_all(paths[:BATCH_SIZE], model.architecture.image_size)
    model.embed_pixels(pixels[:WARM_UP])
    return len(pixels) / repeats.time(model.embed_pixels, pixels)


def accuracy_lost(bench: Bench) -> str:
    if bench.street is None or not {"vehreid", "plain"} <= bench.contenders:
        return "The mAP against exact float32 needs --street, and both vehreid and plain."
    model = train_ours(bench)[1] / MODEL
    dataset = read_dataset(compose_job(*within(bench.scratch, bench.street)).dataset)
    ours, exact = (
        100 * in_own_process(mean_ap, partial(load, model), dataset)
        for load in (embedder, plain.embedder)
    )
    return (
        f"A model trained on the real crops scores {ours:.2f} mAP through `embed`, and "
        f"{exact:.2f} in plain float32: {ours - exact:+.2f}."
    )


def mean_ap(load: Callable[[], Embed], dataset: Dataset) -> float:
    embed, query, gallery = load(), dataset.query, dataset.gallery
    vectors = [embed(list(map(Path, records.path))) for records in (query, gallery)]
    labels = query.vehicle, gallery.vehicle, query.camera, gallery.camera
    return vehreid.evaluate(vectors[0], vectors[1], *labels).mAP
