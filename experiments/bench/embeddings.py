"""Generated embeddings, and what it costs to score them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import vehreid
from experiments.bench.processes import peak_megabytes
from experiments.bench.timing import Repeats

BLOCK = 1000  # queries at a time, in the baselines


@dataclass(frozen=True)
class Case:
    queries: int
    gallery: int
    width: int
    vehicles: int
    noise: float  # beside a vehicle's own signal; 1 or less is a perfect model
    rerank: bool = False

    def __str__(self) -> str:
        return f"{self.queries:,} x {self.gallery:,}, {self.width:,}-d"


VERI = Case(1678, 11_579, 2048, 200, noise=1.5)


@dataclass(frozen=True)
class Images:
    embeddings: NDArray[np.float32]
    ids: NDArray[np.int64]
    cameras: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> "Images":
        return Images(self.embeddings[rows], self.ids[rows], self.cameras[rows])

    def blocks(self, size: int) -> Iterator["Images"]:
        return (self[start : start + size] for start in range(0, len(self), size))


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak, beyond the embeddings and the libraries
    mean_ap: float | None


Score = Callable[[Images, Images, bool], float | None]  # the mAP, with or without re-ranking


def make_images(case: Case) -> tuple[Images, Images]:
    """Clusters that vary along few directions, as a trained network's embeddings do."""
    random = np.random.default_rng(0)
    count, directions = case.queries + case.gallery, 96
    ids, cameras = random.integers(case.vehicles, size=count), random.integers(20, size=count)
    centres = random.standard_normal((case.vehicles, directions), dtype=np.float32)
    basis = random.standard_normal((directions, case.width), dtype=np.float32)
    images = Images(np.empty((count, case.width), dtype=np.float32), ids, cameras)
    for block in images.blocks(500):
        noise = case.noise * random.standard_normal((len(block), directions), dtype=np.float32)
        vectors = (centres[block.ids] + noise) @ basis
        block.embeddings[:] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return images[: case.queries], images[case.queries :]


def cost_of(score: Score, case: Case, repeats: Repeats) -> Cost:
    score(*make_images(Case(20, 100, 8, vehicles=5, noise=1)), case.rerank)  # loads its libraries
    query, gallery = make_images(case)
    before, results = peak_megabytes(), []
    seconds = repeats.time(lambda: results.append(score(query, gallery, case.rerank)))
    return Cost(seconds, peak_megabytes() - before, results[-1])


def with_vehreid(query: Images, gallery: Images, rerank: bool) -> float:
    labels = query.ids, gallery.ids, query.cameras, gallery.cameras
    return vehreid.evaluate(query.embeddings, gallery.embeddings, *labels, rerank=rerank).mAP


def with_numpy(query: Images, gallery: Images, rerank: bool) -> float:
    precisions = []
    for block in query.blocks(BLOCK):
        orders = np.argsort(-block.embeddings @ gallery.embeddings.T)
        for order, vehicle, camera in zip(orders, block.ids, block.cameras, strict=True):
            same = gallery.ids[order] == vehicle
            ranks = 1 + np.flatnonzero(same[~(same & (gallery.cameras[order] == camera))])
            if len(ranks):
                precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return float(np.mean(precisions))


def product_alone(query: Images, gallery: Images, rerank: bool) -> None:
    """Re-ranking needs the gallery's distances to itself too."""
    for images in (query, gallery) if rerank else (query,):
        for block in images.blocks(BLOCK):
            block.embeddings @ gallery.embeddings.T
