"""vehreid's networks and losses, trained and run as a PyTorch tutorial would.

That is float32, the default memory format, a DataLoader with torchvision's transforms, and no
cache. Nothing here prepares a job or loads a model through vehreid, which would tune the process.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from experiments.bench.jobs import untrained_stage
from experiments.bench.steps import without_lightning
from experiments.bench.timing import Stopwatch
from vehreid.data.readers import read_dataset
from vehreid.data.sampling import BatchShape, ViewSampler, epoch_batches, fit_batch
from vehreid.inference.model_file import read_model
from vehreid.methods.psa.architecture import PsaConfig
from vehreid.methods.psa.network import PsaModel
from vehreid.training.entry.python import compose_job
from vehreid.training.loading.table import ImageTable
from vehreid.training.stage.base import Stage
from vehreid.training.stage.batch import Batch
from vehreid.training.stage.settings import PixelStageSettings, StageSettings

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
LOADING: dict[str, Any] = {
    "num_workers": min(8, len(os.sched_getaffinity(0))),
    "pin_memory": DEVICE.type == "cuda",
}
EMBEDDING_BATCH = 64

Transform = Callable[[Image.Image], Tensor]


def transform_for(size: tuple[int, int], training: StageSettings | None = None) -> Transform:
    steps = [transforms.Resize(size)]
    if training:
        steps.append(transforms.RandomHorizontalFlip())
    pixels = training if isinstance(training, PixelStageSettings) else None
    if pixels and pixels.shift:
        padding = [round(pixels.shift * side) for side in reversed(size)]
        steps.append(transforms.RandomCrop(size, padding))
    if pixels and pixels.jitter:
        steps.append(transforms.ColorJitter(brightness=pixels.jitter))
    steps.append(transforms.ToTensor())
    if pixels and pixels.erase:
        steps.append(transforms.RandomErasing(pixels.erase, value=0.5))
    return transforms.Compose(steps)


class Photos(Dataset[Tensor]):
    def __init__(self, paths: Sequence[str | Path], transform: Transform) -> None:
        self.paths, self.transform = paths, transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> Tensor:
        return self.transform(Image.open(self.paths[row]).convert("RGB"))


class Examples(Dataset[dict[str, Any]]):
    """An item is asked for by its row, followed by those of its real views if it needs them."""

    def __init__(self, table: ImageTable, transform: Transform) -> None:
        self.labels, self.photos = table.labels, Photos(table.paths.tolist(), transform)

    def __getitem__(self, rows: list[int]) -> dict[str, Any]:
        labels = {name: column[rows[0]] for name, column in self.labels.items()}
        return labels | {"rows": rows[0], "images": torch.stack([self.photos[row] for row in rows])}


def draw_rows(table: ImageTable, shape: BatchShape, views: bool) -> Iterator[list[list[int]]]:
    random, vehicles = np.random.default_rng(0), table.labels["vehicle"][table.train]
    sampler = ViewSampler(vehicles, table.labels["viewpoint"][table.train], table.views)
    while True:
        for rows in epoch_batches(vehicles, shape, random):
            others = [sampler.draw(vehicles[rows], random)] if views else []
            yield np.column_stack([rows, *others]).tolist()


def to_batch(stage: Stage, loaded: dict[str, Tensor]) -> Batch:
    labels = {name: tensor.to(stage.device, non_blocking=True) for name, tensor in loaded.items()}
    images, rows = labels.pop("images"), labels.pop("rows")
    if stage.reads == "images":
        return Batch(images[:, 0], labels, rows)
    fnet: Any = stage.model.fnet
    with torch.no_grad():
        maps = fnet.conv4(images.flatten(0, 1)).unflatten(0, images.shape[:2])
    real_views = maps[:, 1:].flatten(1, 2) if stage.reads_real_views else None
    return Batch(maps[:, 0].contiguous(), labels, rows, real_views)


def stage_rates(names: Sequence[str], overrides: list[str], windows: int) -> dict[str, float]:
    """Images per second of each of these stages."""
    torch.backends.cudnn.benchmark = True
    job, rates = compose_job(*overrides), {}
    table = ImageTable.of(read_dataset(job.dataset))
    for name in names:
        stage = untrained_stage(job, name, table.classes).to(DEVICE)
        settings, step = stage.settings, without_lightning(stage)
        vehicles = table.dataset.train.vehicle
        shape = fit_batch(vehicles, settings.batch_size, settings.images_per_vehicle)
        examples = Examples(table, transform_for(job.model.image_size, settings))
        rows: Any = draw_rows(table, shape, views=stage.reads_real_views)
        watch = Stopwatch(windows)
        for loaded in DataLoader(examples, batch_sampler=rows, **LOADING):
            step(to_batch(stage, loaded))
            if watch.tick():
                break
        rates[name] = watch.rate(shape.size)
    return rates


def embedder(model_file: Path) -> Callable[[Sequence[Path]], NDArray[np.float32]]:
    header, weights = read_model(model_file)
    assert isinstance(header.model, PsaConfig)
    network, transform = PsaModel(header.model), transform_for(header.model.image_size)
    network.load_state_dict(weights)
    network.to(DEVICE).eval()

    @torch.inference_mode()
    def embed(paths: Sequence[Path]) -> NDArray[np.float32]:
        loader = DataLoader(Photos(paths, transform), EMBEDDING_BATCH, **LOADING)
        return torch.cat([network(images.to(DEVICE)) for images in loader]).cpu().numpy()

    return embed
