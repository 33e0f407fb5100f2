"""Finding, before any training, what in a dataset would stop it or falsify its scores."""

import logging
from dataclasses import replace
from pathlib import Path

from vehreid.checks import files, labels, leaks
from vehreid.checks.report import SPLITS, CheckReport, Problem
from vehreid.data.digests import looking_once, readable_digests
from vehreid.data.readers.published import Counts, count, published_counts
from vehreid.data.records import Dataset
from vehreid.inference.evaluation import (
    SPLIT_NAMES,
    EvaluationConfig,
    held_out_splits,
    require_scorable,
)

__all__ = ["CheckReport", "Problem", "check_dataset", "require_sound"]

log = logging.getLogger(__name__)


@looking_once()
def check_dataset(
    dataset: Dataset,
    cache_dir: Path,
    *,
    protocol: str | None = None,
    decode_images: bool,
    training: bool = True,
) -> CheckReport:
    """Run every check. With `training` off, the dataset needs only what scoring needs."""
    protocol = protocol or dataset.protocol
    splits = {name: getattr(dataset, name) for name in SPLITS}
    counts = {name: count(records) for name, records in splits.items()}
    published = published_counts(dataset)
    # Validation vehicles come out of the training set, so they count towards its published size.
    train, val = counts["train"], counts["val"]
    found = counts | {"train": Counts(train.images + val.images, train.vehicles + val.vehicles)}
    if published and dataset.is_unlabelled:  # its training vehicles cannot be counted
        found["train"] = Counts(found["train"].images, published["train"].vehicles)

    paths = [path for records in splits.values() for path in records.path.tolist()]
    digests, unreadable = readable_digests(list(dict.fromkeys(paths)), cache_dir)
    if not training:
        scored = {*dataset.query.path.tolist(), *dataset.gallery.path.tolist()}
        unreadable = {path: cause for path, cause in unreadable.items() if path in scored}
    problems = list(files.missing_images(unreadable))
    if decode_images:
        problems += files.corrupt_images(list(digests))

    scored_splits = held_out_splits(dataset if training else dataset.test_only())
    leaked = list(leaks.shared_between_splits(dataset, digests))
    if training and dataset.is_unlabelled:
        leaked += leaks.shared_tracks(dataset)
    for split in scored_splits:
        leaked += leaks.copies_of_queries(dataset, split, digests, protocol)
    if _is_as_released(found, published):
        leaked = list(map(_excused, leaked))
    elif training and not (problems or leaked):
        leaked += leaks.saved_again(dataset, cache_dir)
    problems += leaked

    problems += labels.unpublished_counts(found, published)
    problems += labels.similar_ids(splits.values())
    for split, records in scored_splits.items():
        problems += labels.unmatched_queries(SPLIT_NAMES[split], *records, protocol)
    if training and dataset.is_unlabelled:
        problems.append(labels.missing_ids(dataset))
    elif training:
        problems += labels.unfilled_batch(dataset.train)
        problems += labels.missing_viewpoints(dataset.train)

    viewpoints = {name: labels.viewpoint_counts(records) for name, records in splits.items()}
    return CheckReport(counts, published, viewpoints, problems)


def require_sound(
    dataset: Dataset, config: EvaluationConfig, cache_dir: Path, *, training: bool
) -> None:
    """The quick checks: raise what is fatal, and warn of the rest."""
    report = check_dataset(
        dataset, cache_dir, protocol=config.protocol, decode_images=False, training=training
    )
    report.raise_if_fatal()
    require_scorable(dataset if training else dataset.test_only(), config)
    for problem in report.problems:
        if problem.kind not in ("batch", "viewpoints", "ids"):  # a job speaks of its own needs
            log.warning(problem.message)


def _is_as_released(found: dict[str, Counts], published: dict[str, Counts]) -> bool:
    """Whether this is a benchmark with its own gallery, and nothing added to its training set."""
    return (
        bool(published)
        and found["gallery"] == published["gallery"]
        and found["train"].images <= published["train"].images
    )


def _excused(leak: Problem) -> Problem:
    """A benchmark's flaws are in every published figure, and mending them would set ours apart."""
    note = "The benchmark has its published size, so it is used as it stands."
    return replace(leak, message=f"{leak.message}\n{note}", fatal=False)
