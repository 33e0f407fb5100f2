"""What a comparison needs of a job's folder: its settings, what it ran on, and its scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vehreid import job_files
from vehreid.config import flatten
from vehreid.errors import InputError
from vehreid.fingerprint import digest
from vehreid.report.saved_results import may_have_counted_frames, saved_results
from vehreid.trainer_arguments import WITHOUT_EFFECT

PLAIN = "plain"  # the setting "scores" of a run without post-processing
DATA_SETTINGS = ("dataset.", "datasets", "synthetic.")  # prefixes

# Settings that leave a job's result as it is. The precision that was used is in metrics.json.
_INCIDENTAL = ("seed", "output_dir", "cache_dir", "retrain", "keep", "dry_run", "logger")
_INCIDENTAL_IN_TRAINER = {"accelerator", "devices", "precision", "compile", *WITHOUT_EFFECT}


class Basis(NamedTuple):
    """What scores were measured on. Scores with different bases say nothing about each other."""

    fingerprint: str  # of the images and their labels
    protocol: str
    may_count_frames: bool  # of a query's own video, as matches


class Result(NamedTuple):
    basis: Basis
    scores: Mapping[str, Any]
    by_vehicle: Mapping[str, Any] | None  # for each score, every vehicle's sum and count


@dataclass(frozen=True)
class Run:
    """One job's plain scores, or its post-processed ones."""

    folder: Path
    seed: int
    settings: dict[str, Any]
    dataset: str  # the name of the one that `test` and `validation` are of
    test: Result
    further_tests: dict[str, Result]  # by the name of the dataset
    validation: Result | None
    data: str | None  # the training data's fingerprint, which 0.2.0 did not record
    code: dict[str, str | None]  # each stage's digest, likewise
    debug: list[str]  # the arguments that cut the training short
    seconds: float  # of training, in all the stages

    @property
    def kind(self) -> str:
        """Equal for runs that differ in nothing but their seeds."""
        results = [self.test, self.validation, *self.further_tests.values()]
        bases = [result and result.basis for result in results]
        given = {key: value for key, value in self.settings.items() if value is not None}
        return digest(given, bases, self.data, self.code, self.debug)


def is_job(folder: Path) -> bool:
    return (folder / job_files.METRICS).is_file()


def job_folders(path: Path) -> list[Path]:
    """The finished job at `path`, or else those inside it."""
    found = [path] if is_job(path) else list(filter(is_job, sorted(path.glob("*/"))))
    if not found:
        raise InputError(f"{path} is not the folder of a finished job, and holds none.")
    return found


def unfinished_jobs(path: Path) -> list[Path]:
    """The jobs inside `path` that have begun to train, and have no scores."""
    begun = [] if is_job(path) else sorted(path.glob(f"*/{job_files.HISTORY}"))
    return [file.parent for file in begun if not is_job(file.parent)]


def read_runs(folder: Path) -> list[Run]:
    with saved_results(folder) as (config, metrics, by_vehicle):
        if by_vehicle is None:
            raise FileNotFoundError(f"it has no {job_files.BY_VEHICLE}")
        settings, stages = _settings(config, metrics), metrics["stages"]
        further = {
            name: (scores, by_vehicle["test_sets"][name])
            for name, scores in metrics.get("test_sets", {}).items()
        }
        frames = may_have_counted_frames(config, metrics)
        validation = _validation(settings, metrics, by_vehicle, frames)
        return [
            Run(
                folder=folder,
                seed=config["seed"],
                settings=settings | {"scores": steps},
                dataset=metrics["dataset"],
                test=test,
                further_tests={
                    name: result
                    for name, saved in further.items()
                    if (result := dict(_results(*saved, frames)).get(steps))
                },
                validation=validation if steps == PLAIN else None,
                data=metrics.get("data"),
                code={name: stage.get("code") for name, stage in stages.items()},
                debug=list(metrics.get("debug", ())),
                seconds=sum(stage["training_seconds"] for stage in stages.values()),
            )
            for steps, test in _results(metrics, by_vehicle, frames)
        ]


def _settings(config: Mapping[str, Any], metrics: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in config.items() if key not in _INCIDENTAL}
    kept["stages"] = {name: config["stages"][name] for name in metrics["stages"]}
    kept["trainer"] = {
        key: value for key, value in config["trainer"].items() if key not in _INCIDENTAL_IN_TRAINER
    }
    return flatten(kept) | {"precision": metrics["precision"]}


def _results(
    metrics: Mapping[str, Any], by_vehicle: Mapping[str, Any], frames: bool
) -> Iterator[tuple[str, Result]]:
    """One test set's plain result, and its post-processed one under the names of the steps."""
    basis = Basis(by_vehicle["test_set"], metrics["protocol"], frames)
    yield PLAIN, Result(basis, metrics, by_vehicle["plain"])
    if scores := metrics.get("post_processed"):
        yield " + ".join(scores["steps"]), Result(basis, scores, by_vehicle.get("post_processed"))


def _validation(
    settings: Mapping[str, Any],
    metrics: Mapping[str, Any],
    by_vehicle: Mapping[str, Any],
    frames: bool,
) -> Result | None:
    if metrics["val_mAP"] is None:
        return None
    saved = by_vehicle.get("validation") or {}
    # 0.2.0 recorded no fingerprint, but the same data and settings held out the same vehicles.
    of_data = {key: value for key, value in settings.items() if key.startswith(DATA_SETTINGS)}
    fingerprint = saved.get("set") or digest(of_data, by_vehicle["test_set"])
    basis = Basis(fingerprint, metrics["protocol"], frames)
    return Result(basis, {"mAP": metrics["val_mAP"]}, saved.get("plain"))
