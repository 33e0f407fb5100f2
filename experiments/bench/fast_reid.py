"""fast-reid's own trainer, loaders, predictor and scoring, run from a checkout (at c9bc3ceb).

It needs its Cython ranking built, and yacs, termcolor, tabulate, scikit-learn and tensorboard.
Its start-up is timed, so this module imports none of vehreid's heavy parts.
"""

import collections
import collections.abc
import csv
import sys
from collections.abc import Callable, Sequence
from functools import cache, partialmethod
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader

from experiments.bench.embeddings import Images
from experiments.bench.timing import Stopwatch, seconds_of, train_until

Settings = dict[str, object]  # on top of its bag of tricks

SCORING_BLOCK = 2000  # queries; 10,000 against 128,517 would take about 20 GB in one call


class Trained(NamedTuple):
    mean_ap: float
    training_seconds: float  # in its steps, loading included


class LoaderForCpu(DataLoader[Any]):
    """In place of one that prefetches through CUDA streams."""

    def __init__(self, local_rank: int, **options: Any) -> None:
        options["pin_memory"] = False
        super().__init__(**options)


@cache
def adapt(checkout: Path) -> None:
    """The least that makes it run, and learn, on current Python and PyTorch."""
    sys.path.append(str(checkout))
    vars(collections)["Mapping"] = collections.abc.Mapping
    # Its parameters' gradients are views of one buffer, which setting them to None would sever.
    optimizer: Any = torch.optim.Optimizer
    optimizer.zero_grad = partialmethod(optimizer.zero_grad, set_to_none=False)
    if not torch.cuda.is_available():
        part("data.build").DataLoaderX = LoaderForCpu


def part(name: str) -> Any:
    return import_module(f"fastreid.{name}")


def configure(checkout: Path, settings: Settings) -> Any:
    adapt(checkout)
    on_gpu = torch.cuda.is_available()
    device = {"MODEL.DEVICE": "cuda" if on_gpu else "cpu", "SOLVER.AMP.ENABLED": on_gpu}
    config = part("config").get_cfg()
    config.merge_from_file(str(checkout / "configs" / "Base-bagtricks.yml"))
    config.merge_from_list([word for pair in (device | settings).items() for word in pair])
    torch.backends.cudnn.benchmark = config.CUDNN_BENCHMARK
    return config


def register_dataset(labels: Path) -> str:
    with labels.open(newline="") as file:
        rows = list(csv.DictReader(file))
    vehicles, cameras = (
        {name: number for number, name in enumerate(sorted({row[column] for row in rows}))}
        for column in ("vehicle_id", "camera")
    )

    def items(*splits: str) -> list[tuple[str, int, int]]:
        return [
            (str(labels.parent / row["path"]), vehicles[row["vehicle_id"]], cameras[row["camera"]])
            for row in rows
            if row["split"] in splits
        ]

    def labelled(root: str, **options: Any) -> Any:
        splits = items("train"), items("query", "test"), items("gallery", "test")
        return part("data.datasets.bases").ImageDataset(*splits, **options)

    part("data.datasets").DATASET_REGISTRY.register(labelled)
    return labelled.__name__


def make_trainer(checkout: Path, labels: Path, folder: Path, settings: Settings) -> Any:
    config = configure(checkout, settings | {"OUTPUT_DIR": str(folder)})
    config.DATASETS.NAMES = config.DATASETS.TESTS = (register_dataset(labels),)
    part("utils.env").seed_all_rng(0)
    return part("engine").DefaultTrainer(config)


def train(checkout: Path, labels: Path, folder: Path, settings: Settings) -> Trained:
    trainer = make_trainer(checkout, labels, folder, settings)
    take_step, seconds = trainer.run_step, []
    trainer.run_step = lambda: seconds.append(seconds_of(take_step))
    return Trained(float(trainer.train()["mAP"]) / 100, sum(seconds))


def training_rate(
    checkout: Path, labels: Path, folder: Path, settings: Settings, windows: int
) -> float:
    """Images per second."""
    trainer = make_trainer(checkout, labels, folder, settings)
    watch = Stopwatch(windows)
    train_until(watch.tick, trainer.train)
    return watch.rate(trainer.cfg.SOLVER.IMS_PER_BATCH)


def embedder(checkout: Path, settings: Settings) -> Callable[[Sequence[Path]], Any]:
    """Its predictor on its test loader's batches, where its demo takes one image at a time."""
    config = configure(checkout, settings)
    predict = part("engine").DefaultPredictor(config)
    transform = part("data.transforms").build_transforms(config, is_train=False)

    def embed(paths: Sequence[Path]) -> Any:
        items = [(str(path), 0, 0) for path in paths]
        photos = part("data.common").CommDataset(items, transform, relabel=False)
        loader, _ = part("data").build_reid_test_loader(photos, config.TEST.IMS_PER_BATCH, 0)
        return torch.cat([predict(batch["images"]) for batch in loader]).numpy()

    return embed


def score(checkout: Path, query: Images, gallery: Images, rerank: bool) -> float:
    adapt(checkout)
    rank = part("evaluation.rank_cylib.rank_cy").evaluate_cy

    def distances(rows: Images, columns: Images) -> Any:
        pair = (torch.from_numpy(images.embeddings) for images in (rows, columns))
        return part("utils.compute_dist").build_dist(*pair, "cosine")

    precisions: list[float] = []
    for block in query.blocks(len(query) if rerank else SCORING_BLOCK):
        matrix = distances(block, gallery)
        if rerank:
            within = distances(block, block), distances(gallery, gallery)
            matrix = part("evaluation.rerank").re_ranking(matrix, *within)
        precisions.extend(
            rank(matrix, block.ids, gallery.ids, block.cameras, gallery.cameras, 50)[1]
        )
    return float(np.mean(precisions))
