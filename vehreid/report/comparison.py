"""Jobs side by side: averaged over seeds, set against a baseline, and chosen by validation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import Self

from vehreid.errors import InputError
from vehreid.report.row_labels import Label, telling_origins, telling_settings, unexplained_changes
from vehreid.report.runs import PLAIN, Run, job_folders, read_runs, unfinished_jobs
from vehreid.report.samples import Interval, Sample

SCORES = ("mAP", "rank1", "rank5", "rank20", "mINP", "cross_view_mAP")


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that differ in nothing but their seeds."""

    settings: Label  # those that tell it from the other groups
    origin: Label  # whatever else does: its test set, training data, code or debug arguments
    runs: dict[int, Run]

    @property
    def label(self) -> Label:
        return self.settings | self.origin

    @property
    def first(self) -> Run:
        return next(iter(self.runs.values()))

    @property
    def seconds(self) -> float:
        return mean(run.seconds for run in self.runs.values())

    @cached_property
    def test(self) -> Sample:
        return Sample({seed: run.test for seed, run in self.runs.items()})

    @cached_property
    def further_tests(self) -> dict[str, Sample]:
        return {
            name: Sample({seed: run.further_tests[name] for seed, run in self.runs.items()})
            for name in self.first.further_tests
        }

    @cached_property
    def validation(self) -> Sample | None:
        results = {seed: run.validation for seed, run in self.runs.items() if run.validation}
        return Sample(results) if results else None

    def pairs_with(self, other: "Group") -> bool:
        """Whether a difference between the two can be put down to their settings."""
        ours, theirs = self.first, other.first
        return not (ours.debug or theirs.debug or any(unexplained_changes(ours, theirs).values()))

    def minus(self, other: "Group", score: str, sample: Sample | None = None) -> Interval | None:
        """The gain on the vehicles of one of this group's samples: by default, its test set."""
        sample = sample or self.test
        for theirs in filter(None, [other.test, other.validation, *other.further_tests.values()]):
            if theirs.basis == sample.basis and self is not other and self.pairs_with(other):
                return sample.minus(theirs, score)
        return None


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]  # in the order of their first jobs
    unfinished: list[Path]

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Self:
        """`paths` are jobs' folders or their parents."""
        folders = dict.fromkeys(folder.resolve() for path in paths for folder in job_folders(path))
        grouped: dict[str, dict[int, Run]] = defaultdict(dict)
        for run in (run for folder in folders for run in read_runs(folder)):
            twin = grouped[run.kind].setdefault(run.seed, run)
            if twin.test.by_vehicle != run.test.by_vehicle:
                raise InputError(
                    f"{twin.folder} and {run.folder} have the same settings and seed but other "
                    "scores, so their code, data or hardware differed. Leave one of them out."
                )
        firsts = [next(iter(runs.values())) for runs in grouped.values()]
        labels = telling_settings([run.settings for run in firsts]), telling_origins(firsts)
        groups = list(map(Group, *labels, grouped.values()))
        return cls(groups, [job for path in paths for job in unfinished_jobs(path)])

    @cached_property
    def real(self) -> list[Group]:
        return [group for group in self.groups if not group.first.debug]

    @property
    def baseline(self) -> Group:
        return (self.real or self.groups)[0]

    @cached_property
    def contenders(self) -> list[Group]:
        """Validation scores are plain, so a post-processed row competes through its plain one."""
        return [group for group in self.real if group.first.settings["scores"] == PLAIN]

    @cached_property
    def ranking(self) -> dict[Group, float]:
        """Validation mAP from best to worst. Empty unless all contenders have it, on one basis."""
        samples = {group: group.validation for group in self.contenders if group.validation}
        bases = {sample.basis for sample in samples.values()}
        if len(samples) < max(2, len(self.contenders)) or len(bases) > 1:
            return {}
        scores = {group: sample.mean("mAP") or 0.0 for group, sample in samples.items()}
        return dict(sorted(scores.items(), key=lambda item: -item[1]))

    @cached_property
    def best(self) -> list[Group]:
        """Several if they tie: a test score does not break a tie either."""
        top = max(self.ranking.values(), default=0)
        return [group for group, score in self.ranking.items() if score > top - 1e-12]
