"""Taking a chain through the store: each stage is reused, resumed or trained."""

import logging
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from vehreid.distributed import from_all, from_first, rank
from vehreid.inference.model_file import read_header, read_tensors, write_tensors
from vehreid.training.chain.link import Link, StageResult, Status, Trained, Weights, weights_digest
from vehreid.training.chain.store import Entry, Store
from vehreid.training.locks import job_lock

log = logging.getLogger(__name__)

_VERBS = {"trained": "train", "resumed": "resume", "reused": "reuse"}


class StoredChain:
    def __init__(
        self,
        links: Sequence[Link],
        store: Store,
        retrain: Collection[str],
        keep: Collection[str],
        sweep: str | None,
        storing: bool = True,
    ) -> None:
        """Without `storing`, stored stages are still reused, but nothing trained is kept."""
        self.storing = storing
        self.steps = {link.name: link for link in links}
        self.store, self.retrain, self.keep, self.sweep = store, retrain, keep, sweep
        self.results: dict[str, StageResult] = {}

    def statuses(self) -> dict[str, Status]:
        """What a job would do now. This changes nothing in the store."""
        statuses: dict[str, Status] = {}
        reusable: dict[str, StageResult] = {}
        for step in self.steps.values():
            status: Status = "trained"
            if reusable.keys() >= set(step.needs):
                entry = self._entry(step, reusable)
                status = self._status(step, entry)
                if status == "reused":
                    reusable[step.name] = _stored(entry)
            statuses[step.name] = status
        return statuses

    def announce(self) -> None:
        """Say what will be reused, and why the rest cannot be."""
        for name, status in self.statuses().items():
            log.info("%-12s %s%s", name, _VERBS[status], self._reason(self.steps[name], status))

    def obtain(
        self, step: Link, train: Callable[[Path], Trained]
    ) -> tuple[Status, StageResult, Weights]:
        """`train` goes on from the checkpoint at its path, if there is one. All ranks enter."""
        if not self.storing and from_first(self.statuses()[step.name]) != "reused":
            with TemporaryDirectory() as scratch:
                trained = train(Path(scratch) / "last.ckpt")
            self.results[step.name] = self._result(step, trained)
            return "trained", self.results[step.name], trained.weights
        entry = self._entry(step, self.results)
        with job_lock(entry.lock, step.name):
            status = from_first(self._status(step, entry))
            if status != "reused":
                if rank() == 0:
                    entry.begin(step.recipe)
                trained = train(entry.checkpoint)
                if rank() == 0:
                    result = self._result(step, trained)
                    write_tensors(entry.result, trained.weights, result.model_dump_json())
                    entry.checkpoint.unlink(missing_ok=True)
                from_all("stored")
            result, weights = _stored(entry), read_tensors(entry.result)
            entry.folder.touch()
            from_all("read")
        self.results[step.name] = result
        return status, result, weights

    def _result(self, step: Link, trained: Trained) -> StageResult:
        return StageResult(
            epochs=trained.epochs,
            kept=trained.kept,
            weights=weights_digest(trained.weights),
            sweep=self.sweep,
            notes=trained.notes,
            code=step.code,
        )

    def _entry(self, step: Link, results: dict[str, StageResult]) -> Entry:
        return self.store.entry(step.name, step.key, [results[need].weights for need in step.needs])

    def _status(self, step: Link, entry: Entry) -> Status:
        # Beside a result, a checkpoint is that of an unfinished retraining.
        if self.storing and entry.checkpoint.exists():
            return "resumed"
        if not entry.result.exists():
            return "trained"
        # A sweep retrains a stage once, not once for each of its jobs.
        retrained = self.sweep and _stored(entry).sweep == self.sweep
        return "trained" if step.name in self.retrain and not retrained else "reused"

    def _reason(self, step: Link, status: Status) -> str:
        if status != "trained":
            return ""
        if step.name in self.retrain:
            return "  (as asked)"
        differences = self.store.differences(step.name, step.recipe)
        if differences is None:
            return "  (none is stored)"
        if not differences:
            return "  (unless the stages before it come out as they did)"
        more = f", and {len(differences) - 4} more" if len(differences) > 4 else ""
        return f"  (the nearest stored one differs in {', '.join(differences[:4])}{more})"


def _stored(entry: Entry) -> StageResult:
    return StageResult.model_validate_json(read_header(entry.result))
