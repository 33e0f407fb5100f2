"""The stages that a job needs, in order, each with everything that can change its result."""

from pathlib import Path
from typing import Any

from vehreid.components import TARGET, is_ours, locate, locate_subclass, targets_in
from vehreid.config import flatten
from vehreid.data.sampling import BatchShape, fit_batch
from vehreid.distributed import world_size
from vehreid.errors import InputError
from vehreid.fingerprint import code_digests, digest
from vehreid.training.callbacks.own import can_change_results, for_stage
from vehreid.training.chain.assembly import Assembly
from vehreid.training.chain.link import Weights, weights_digest
from vehreid.training.chain.sketching import Sketch
from vehreid.training.chain.starting import StartingWeights
from vehreid.training.chain.step import Step
from vehreid.training.fit import fit
from vehreid.training.job import Job
from vehreid.training.loading.table import ImageTable
from vehreid.training.stage.base import Stage
from vehreid.training.stage.optimizers import rates_depend_on_length
from vehreid.viewpoints import UNKNOWN

_EVERY_STAGE_RUNS = ImageTable, Assembly, fit


def stage_class(job: Job, name: str) -> type[Stage]:
    if name not in job.stages:
        raise InputError(f"The stage {name} is needed, but there are no settings stages.{name}.")
    named = locate_subclass(job.stages[name].target, f"stages.{name}.{TARGET}", Stage)
    return named.for_model(job.model)


def reads_identities(job: Job) -> bool:
    """Whether the requested stage does, or any stage that it needs."""
    names = [job.stage]
    for name in names:
        stage = stage_class(job, name)
        if stage.reads_identities:
            return True
        names += [need for need in stage.needs if need not in names]
    return False


def plan_chain(job: Job, table: ImageTable, data: str, precision: str) -> list[Step]:
    """`data` is the dataset's fingerprint. The requested stage comes last."""
    if part := _lacking_for(job, job.stage):
        raise InputError(f"stage={job.stage} has nothing to train: model.{part} is null.")
    planner = _Planner(job, table, {"seed": job.seed, "precision": precision, "data": data})
    planner.add(job.stage, model_file=None, waiting=())
    named = {"retrain": job.retrain} | {
        f"callbacks.{name}.stages": config.stages or () for name, config in job.callbacks.items()
    }
    for setting, stages in named.items():
        if strangers := set(stages) - planner.steps.keys():
            raise InputError(
                f"{setting} names {min(strangers)}, which stage={job.stage} does not use."
            )
    return list(planner.steps.values())


class _Planner:
    def __init__(self, job: Job, table: ImageTable, common: dict[str, Any]) -> None:
        self.job, self.table, self.common = job, table, common
        self.steps: dict[str, Step] = {}
        self.starting = StartingWeights()

    def add(self, name: str, model_file: Path | None, waiting: tuple[str, ...]) -> None:
        """`model_file` is the `start_from` of the stages that are `waiting` for this one."""
        if name in waiting:
            raise InputError(f"The stage {name} needs itself: {' needs '.join([*waiting, name])}.")
        job, stage = self.job, stage_class(self.job, name)
        settings = job.stages[name]
        model_file = settings.start_from or model_file
        needs = tuple(need for need in stage.needs if not _lacking_for(job, need))
        for need in needs:
            if need not in self.steps:
                self.add(need, model_file, (*waiting, name))
        before = {*needs, *(each for need in needs for each in self.steps[need].ancestors)}
        earlier = [step for step in self.steps.values() if step.name in before]

        by_track = not stage.reads_identities
        vehicles = self.table.sightings.track if by_track else self.table.dataset.train.vehicle
        asked = settings.batch_size, settings.images_per_vehicle
        batch = fit_batch(vehicles, *asked, world_size(), are_tracks=by_track)
        sketch = Sketch(name, stage, job, self.table, earlier)
        outside = self.starting.for_stage(sketch.stage, model_file, earlier)
        recipe = self._recipe(name, stage, batch, needs, sketch.weights_from_code | outside)
        extendable = (
            vars(stage).get("extendable", False)
            and not rates_depend_on_length(settings, name)
            and not recipe["callbacks"]
        )
        self.steps[name] = Step(
            *(name, needs, flatten(recipe), extendable, stage, settings, batch),
            ancestors=tuple(step.name for step in earlier),
            outside_weights=outside,
            leaves=sketch.leaves,
            predicts_viewpoints=bool(sketch.stage.model.views),
            maps_from=sketch.maps_from,
        )

    def _recipe(
        self,
        name: str,
        stage: type[Stage],
        batch: BatchShape,
        needs: tuple[str, ...],
        starting_weights: Weights,
    ) -> dict[str, Any]:
        job, settings = self.job, self.job.stages[name]
        # Files count by what they hold, our classes by their code, and the batch as it will be.
        unkeyed = {"start_from", *["target"] * is_ours(settings.target)}
        effective = settings.model_dump(mode="json", exclude=unkeyed)
        effective |= {"batch_size": batch.size, "images_per_vehicle": batch.images_per_vehicle}
        recipe = self.common | {
            "stages": {name: effective},
            "model": job.model.model_dump(
                mode="json", exclude=stage.ignores | {"backbone": {"file"}}
            ),
            "trainer": job.trainer.changing_results,
            "callbacks": {
                key: config.model_dump(mode="json", exclude={"stages"})
                for key, config in for_stage(job.callbacks, name).items()
                if can_change_results(key, config)
            },
            "evaluation": self._what_picks_the_epoch(),
            "starting weights": weights_digest(starting_weights),
            "stage": {need: self.steps[need].key for need in needs},
        }
        named = [locate(target, f"stages.{name}") for target in targets_in(recipe)]
        return recipe | {
            "code": code_digests(stage, job.model, settings, *_EVERY_STAGE_RUNS, *named)
        }

    def _what_picks_the_epoch(self) -> dict[str, Any]:
        """Where validation is scored by more than its labels and the dataset's own protocol."""
        config, dataset = self.job.evaluation, self.table.dataset
        protocol = config.protocol_for(dataset)
        changes = {
            "protocol": protocol != dataset.protocol,
            "track_pooling": protocol == "image_to_track",
            "seed": protocol == "vehicleid" and config.seed != 0,
        }
        found = {key: getattr(config, key) for key in changes if changes[key] and len(dataset.val)}
        if (dataset.val.burst != UNKNOWN).any():
            found["near-identical frames"] = digest(dataset.val.burst.tolist())
        return found


def _lacking_for(job: Job, name: str) -> str | None:
    """The part of the network that a stage exists to train, if this variant has none."""
    parts = stage_class(job, name).trains
    return next((part for part in parts if getattr(job.model, part, True) is None), None)
