"""The stages that a job needs, in order, each with everything that can change its result."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch

from vehreid.config import flatten
from vehreid.data.sampling import BatchShape, fit_batch
from vehreid.distributed import world_size
from vehreid.errors import InputError
from vehreid.fingerprint import code_digests
from vehreid.inference.model_file import read_model
from vehreid.training import fit
from vehreid.training.chain.link import Link, weights_digest
from vehreid.training.job import Job
from vehreid.training.loading.datamodule import StageBatches
from vehreid.training.loading.sources import Maps, Pixels
from vehreid.training.loading.table import ImageTable
from vehreid.training.settings import StageSettings
from vehreid.training.stage import Stage, Weights

# Imported when needed, so that VAMI does not wait for timm.
_CLASSES = {
    "fnet": "FNetStage",
    "attention": "AttentionStage",
    "gr_pretrain": "GrPretrainStage",
    "adversarial": "AdversarialStage",
    "contrastive": "ContrastiveStage",
    "psa": "PsaStage",
}
_TRAINING = (ImageTable, StageBatches, Pixels, Maps)


@dataclass(frozen=True)
class Step(Link):
    """A stage, as this job wants it."""

    stage: type[Stage[Any]]
    settings: StageSettings
    batch: BatchShape
    outside_weights: Weights  # pretrained, or from the user's `start_from`


def stage_class(name: str) -> type[Stage[Any]]:
    return getattr(
        import_module(
            "vehreid.methods.psa.stage" if name == "psa" else f"vehreid.methods.vami.stages.{name}"
        ),
        _CLASSES[name],
    )


def plan_chain(job: Job, table: ImageTable, data: str, precision: str) -> list[Step]:
    """`data` is the dataset's fingerprint. The requested stage comes last."""
    from vehreid.training.runner import ChainRunner  # which imports this module

    steps: dict[str, Step] = {}
    running = ChainRunner.set_up, ChainRunner.label_missing_viewpoints

    def add(name: str) -> None:
        stage, settings = stage_class(name), getattr(job.stages, name)
        needs = tuple(need for need in stage.needs if not job.lacking_for(need))
        for need in needs:
            if need not in steps:
                add(need)
        vehicles = table.dataset.train.vehicle
        batch = fit_batch(vehicles, settings.batch_size, settings.images_per_vehicle, world_size())
        outside = _outside_weights(stage, settings, job, table)
        # Files count by what they hold, and the batch as it will really be.
        effective = settings.model_dump(mode="json", exclude={"start_from"}) | {
            "batch_size": batch.size,
            "images_per_vehicle": batch.images_per_vehicle,
        }
        ignored = stage.ignores | {"backbone": {"file"}}
        recipe = {
            "stages": {name: effective},
            "model": job.model.model_dump(mode="json", exclude=ignored),
            "seed": job.seed,
            "precision": precision,
            "data": data,
            "starting weights": weights_digest(outside),
            "stage": {need: steps[need].key for need in needs},
            "code": code_digests(stage, fit.fit, job.model, settings, *_TRAINING, *running),
        }
        steps[name] = Step(name, needs, flatten(recipe), False, stage, settings, batch, outside)

    add(job.stage)
    if strangers := set(job.retrain) - steps.keys():
        raise InputError(f"retrain names {min(strangers)}, which stage={job.stage} does not use.")
    return list(steps.values())


def _outside_weights(
    stage: type[Stage[Any]], settings: StageSettings, job: Job, table: ImageTable
) -> Weights:
    with torch.device("meta"):  # costs nothing, and refuses networks that cannot be built
        sketch = stage(job.model, settings, table.classes)
    if settings.start_from is None:
        return stage.pretrained(job.model)
    if backbone := job.model.backbone:  # its weights are not wanted, but it must still fit
        bare = backbone.model_copy(update={"pretrained": False, "file": None})
        stage.pretrained(job.model.model_copy(update={"backbone": bare}))
    _, offered = read_model(settings.start_from)
    weights = {}
    for key, wanted in sketch.model.state_dict().items():
        if key.partition(".")[0] not in stage.frozen:
            if key not in offered or offered[key].shape != wanted.shape:
                raise InputError(
                    f"stages.{stage.name}.start_from: {settings.start_from} has no {key} of "
                    f"shape {tuple(wanted.shape)}."
                )
            weights[key] = offered[key]
    return weights
