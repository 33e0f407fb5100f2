"""The parts of a report that come from running the model on the test images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from vehreid.data.records import Dataset, Records
from vehreid.errors import InputError
from vehreid.inference.evaluation import require_scorable
from vehreid.inference.model import Model
from vehreid.inference.torch_model import TorchModel
from vehreid.report import charts, sampling
from vehreid.report.finished_job import FinishedJob
from vehreid.report.pictures import heated, thumbnail
from vehreid.report.projection import features_by_title, project
from vehreid.report.queries import CameraScores, Photo, Queries, Ranking, photo

RANKINGS_SHOWN = 5  # of the best, and of the worst
POINTS_PER_VEHICLE = 20
THUMBNAIL_SIDE = 128


class Attention(NamedTuple):
    photo: Photo
    maps: dict[str, Image.Image]  # by the view that each is for


class Scatter(NamedTuple):
    title: str
    chart: bytes
    variance_kept: float


@dataclass(frozen=True)
class Findings:
    images_embedded: int
    images_in_test_set: int
    cameras: list[CameraScores]
    best: list[Ranking]
    worst: list[Ranking]
    attention: list[Attention]
    scatters: list[Scatter]
    scattered: Records


def examine(job: FinishedJob, model: Model, test_set: Dataset, max_images: int) -> Findings:
    assert isinstance(model, TorchModel)
    sample = sampling.within_budget(test_set, max_images)
    try:
        require_scorable(sample, job.evaluation)
    except InputError:
        raise InputError(f"{max_images:,} images hold no match. Raise --max-images.") from None
    files = sampling.distinct_files(sample)
    embeddings = model.embed(files.path.tolist())
    scattered = sampling.some_vehicles(files, len(charts.COLOURS), POINTS_PER_VEHICLE)
    query, gallery, of_scattered = (
        embeddings[np.searchsorted(files.path, records.path)]
        for records in (sample.query, sample.gallery, scattered)
    )

    queries = Queries(sample, query, gallery, job.evaluation)
    best, worst = queries.best_and_worst(RANKINGS_SHOWN)
    features = features_by_title(model, scattered.path.tolist(), of_scattered)
    projections = {title: project(vectors) for title, vectors in features.items()}
    return Findings(
        images_embedded=len(files),
        images_in_test_set=len(sampling.distinct_files(test_set)),
        cameras=queries.by_camera(),
        best=best,
        worst=worst,
        attention=_attention(model, sampling.one_per_viewpoint(files)),
        scatters=[
            Scatter(title, charts.embedding_chart(points, scattered), variance_kept)
            for title, (points, variance_kept) in projections.items()
        ],
        scattered=scattered,
    )


def _attention(model: TorchModel, records: Records) -> list[Attention]:
    maps = model.attention_maps(records.path.tolist())
    if not maps.size:
        return []
    views = model.network.views
    if len(views) != maps.shape[1]:
        views = ("",) if maps.shape[1] == 1 else tuple(map(str, range(1, maps.shape[1] + 1)))
    shown = []
    for row, own_maps in enumerate(maps):
        plain = thumbnail(records.path[row], THUMBNAIL_SIDE)
        overlays = {view: heated(plain, m) for view, m in zip(views, own_maps, strict=True)}
        shown.append(Attention(photo(records, row), overlays))
    return shown
