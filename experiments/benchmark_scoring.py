"""Time `vehreid.evaluate` beside the bare matrix product, plain NumPy and fast-reid.

    python experiments/benchmark_scoring.py [--cases NAME...] [--fast-reid CHECKOUT]

Each measurement has a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from vehreid.retrieval.distances import Floats, Indices, normalize_in_place, spans
from vehreid.retrieval.evaluate import evaluate

BASELINE_BLOCK = 1000  # queries; the largest case would take fast-reid about 20 GB in one call


@dataclass(frozen=True)
class Case:
    queries: int
    gallery: int
    width: int
    vehicles: int
    noise: float  # beside a vehicle's own signal; 1 or less is a perfect model
    rerank: bool = False


CASES = {
    "veri": Case(1678, 11_579, 2048, 200, noise=1.5),
    "veri_untrained": Case(1678, 11_579, 2048, 200, noise=100),  # the most near-ties
    "veriwild": Case(10_000, 128_517, 512, 10_000, noise=1.1),
    "veriwild_2048": Case(10_000, 128_517, 2048, 10_000, noise=1.1),
    "rerank_veri": Case(1678, 11_579, 2048, 200, noise=1.5, rerank=True),
    "rerank_60k": Case(10_000, 50_000, 256, 3000, noise=1.1, rerank=True),
}


@dataclass(frozen=True)
class Images:
    embeddings: Floats
    ids: Indices
    cameras: Indices

    def __getitem__(self, rows: slice) -> "Images":
        return Images(self.embeddings[rows], self.ids[rows], self.cameras[rows])


def make_images(case: Case) -> tuple[Images, Images]:
    """Clusters that vary along few directions, as a trained network's embeddings do."""
    random = np.random.default_rng(0)
    count, directions = case.queries + case.gallery, 96
    ids = random.integers(case.vehicles, size=count)
    centres = random.standard_normal((case.vehicles, directions), dtype=np.float32)
    basis = random.standard_normal((directions, case.width), dtype=np.float32)
    embeddings = np.empty((count, case.width), dtype=np.float32)
    for rows in spans(count, 500):
        signal = centres[ids[rows]]
        noise = case.noise * random.standard_normal(signal.shape, dtype=np.float32)
        embeddings[rows] = normalize_in_place((signal + noise) @ basis)
    images = Images(embeddings, ids, random.integers(20, size=count))
    return images[: case.queries], images[case.queries :]


def with_vehreid(query: Images, gallery: Images, rerank: bool) -> float:
    labels = query.ids, gallery.ids, query.cameras, gallery.cameras
    return evaluate(query.embeddings, gallery.embeddings, *labels, rerank=rerank).mAP


def product_alone(query: Images, gallery: Images, rerank: bool) -> float:
    for rows in spans(len(query.ids), BASELINE_BLOCK):
        query.embeddings[rows] @ gallery.embeddings.T
    return float("nan")


def with_numpy(query: Images, gallery: Images, rerank: bool) -> float:
    precisions = []
    for rows in spans(len(query.ids), BASELINE_BLOCK):
        block = query[rows]
        orders = np.argsort(-block.embeddings @ gallery.embeddings.T)
        for order, vehicle, camera in zip(orders, block.ids, block.cameras, strict=True):
            same = gallery.ids[order] == vehicle
            ranks = 1 + np.flatnonzero(same[~(same & (gallery.cameras[order] == camera))])
            if len(ranks):
                precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return float(np.mean(precisions))


def load_fast_reid(checkout: Path) -> Callable[[Images, Images, bool], float]:
    """Only its scoring modules, since the whole package does not import on current Python."""
    package = checkout / "fastreid"
    sys.path.append(str(package / "evaluation" / "rank_cylib"))
    rank = import_module("rank_cy").evaluate_cy
    re_ranking = runpy.run_path(str(package / "evaluation" / "rerank.py"))["re_ranking"]
    torch = import_module("torch")

    def distances(rows: Images, columns: Images) -> Floats:
        left, right = (
            torch.nn.functional.normalize(torch.from_numpy(images.embeddings))
            for images in (rows, columns)
        )
        return (1 - left @ right.T).numpy()

    def with_fast_reid(query: Images, gallery: Images, rerank: bool) -> float:
        precisions: list[float] = []
        for rows in spans(len(query.ids), len(query.ids) if rerank else 2 * BASELINE_BLOCK):
            block = query[rows]
            matrix = distances(block, gallery)
            if rerank:
                matrix = re_ranking(matrix, distances(block, block), distances(gallery, gallery))
            labels = block.ids, gallery.ids, block.cameras, gallery.cameras
            precisions.extend(rank(matrix, *labels, 50)[1])
        return float(np.mean(precisions))

    return with_fast_reid


METHODS = {"vehreid": with_vehreid, "product": product_alone, "numpy": with_numpy}


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(case: Case, method: str, runs: int, checkout: Path) -> str:
    score = METHODS.get(method) or load_fast_reid(checkout)
    run = partial(score, *make_images(case), case.rerank)
    before, seconds = peak_megabytes(), []
    for _ in range(runs):
        start = time.perf_counter()
        mean_ap = run()
        seconds.append(time.perf_counter() - start)
    peak = peak_megabytes()
    return (
        f"{statistics.median(seconds):9.2f}{peak - before:10.0f}{peak:10.0f}{100 * mean_ap:10.4f}"
    )


def methods_for(case: Case, has_fast_reid: bool) -> list[str]:
    methods = ["vehreid"] if case.rerank else list(METHODS)
    too_large = case.rerank and case.gallery > 20_000  # for fast-reid's dense matrices
    return [*methods, "fast-reid"] if has_fast_reid and not too_large else methods


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--only", nargs="+", choices=[*METHODS, "fast-reid"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--fast-reid", type=Path, help="a checkout with rank_cylib built")
    options = parser.parse_args()

    print(f"{'case':16}{'method':10}{'median s':>9}{'added MB':>10}{'peak MB':>10}{'mAP':>10}")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in options.cases:
            for method in methods_for(CASES[name], bool(options.fast_reid)):
                if not options.only or method in options.only:
                    job = pool.submit(measure, CASES[name], method, options.runs, options.fast_reid)
                    print(f"{name:16}{method:10}{job.result()}", flush=True)


if __name__ == "__main__":
    main()
