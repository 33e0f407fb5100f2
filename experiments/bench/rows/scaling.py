"""Time and peak memory with ten times the data"""

from dataclasses import replace
from pathlib import Path

import vehreid
from experiments.bench.embeddings import VERI, Case, cost_of, with_vehreid
from experiments.bench.jobs import make_runner, within, write_untrained_model
from experiments.bench.photos import write_dataset
from experiments.bench.processes import in_own_process, peak_megabytes
from experiments.bench.setting import Bench
from experiments.bench.table import figure, times
from experiments.bench.timing import Repeats, seconds_of
from vehreid.report.formats import to_markdown

IMAGES, PHOTO_SIDE = 1500, 96
SCORED = replace(VERI, width=512)
ONE_EPOCH = ["stage=fnet", "size=small", "stage.epochs=1", "stage.min_batches=1"]

Usage = tuple[float, float]  # seconds, and the whole process's peak in megabytes


def measure(bench: Bench) -> str:
    if "vehreid" not in bench.contenders:
        return "Not measured: it compares vehreid with itself.\n"
    model = in_own_process(write_untrained_model, bench.new_folder(), ONE_EPOCH)
    usual, tenfold = (usages(bench, model, factor) for factor in (1, 10))
    table = [["Work at 1x", "s at 1x", "s at 10x", "Growth", "MB at 1x", "MB at 10x", "Growth"]]
    for work in usual:
        table.append([work])
        for before, after in zip(usual[work], tenfold[work], strict=True):
            table[-1] += [figure(before), figure(after), times(after / before)]
    note = "With F-Net at `size=small`. Memory is the whole process's, mapped cache files included."
    return f"{to_markdown(table)}\n{note}\n"


def usages(bench: Bench, model: Path, factor: int) -> dict[str, Usage]:
    labels = write_dataset(bench.scratch, factor * IMAGES, PHOTO_SIDE)
    job = [*within(bench.new_folder(), labels), *ONE_EPOCH]
    case = replace(SCORED, gallery=factor * SCORED.gallery, vehicles=factor * SCORED.vehicles)
    photos, gallery = labels.with_name("images"), bench.new_folder() / "gallery"
    return {
        f"Loading {IMAGES:,} images into a cold cache": in_own_process(loading, job),
        "Training on them for an epoch": in_own_process(training, job),
        f"Scoring {SCORED}; the gallery grows": in_own_process(scoring, case, bench.repeats),
        f"Indexing {IMAGES:,} images": in_own_process(indexing, photos, model, gallery),
    }


def loading(job: list[str]) -> Usage:
    def load() -> None:
        runner = make_runner(job)
        runner.set_up(runner.steps["fnet"])

    return seconds_of(load), peak_megabytes()


def training(job: list[str]) -> Usage:
    runner = make_runner(job)
    return seconds_of(runner.obtain, runner.steps["fnet"]), peak_megabytes()


def scoring(case: Case, repeats: Repeats) -> Usage:
    return cost_of(with_vehreid, case, repeats).seconds, peak_megabytes()


def indexing(photos: Path, model: Path, gallery: Path) -> Usage:
    return seconds_of(vehreid.Gallery(gallery, model).add, photos), peak_megabytes()
