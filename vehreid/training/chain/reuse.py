"""Taking a chain through the store: each stage is reused, resumed or trained."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vehreid import files
from vehreid.data.stamps import stamp
from vehreid.distributed import from_all, from_first, rank
from vehreid.errors import InputError
from vehreid.fingerprint import digest, incidental
from vehreid.leases import lease
from vehreid.training.chain import layout
from vehreid.training.chain.checkpoints import is_intact
from vehreid.training.chain.explaining import why_not_stored
from vehreid.training.chain.keeping import Filed, choose_kept, place, with_earlier
from vehreid.training.chain.link import Link, StageResult, Status, Trained, Weights, weights_digest
from vehreid.training.chain.result_file import DamagedError
from vehreid.training.chain.store import Entry, Store
from vehreid.training.locks import job_lock

log = logging.getLogger(__name__)

_VERBS = {"trained": "train", "resumed": "resume", "reused": "reuse"}


class _Decision(NamedTuple):
    status: Status
    reason: str = ""
    source: Entry | None = None  # to reuse, or whose final checkpoint to go on from
    damaged: Path | None = None
    checkpoint: Path | None = None  # to resume from


@incidental
class StoredChain:
    """All ranks make one, and enter `obtain` together."""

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
        self.steps = {link.name: link for link in links}
        self.store, self.retrain, self.sweep, self.storing = store, retrain, sweep, storing
        if strangers := set(keep) - self.steps.keys():
            raise InputError(f"keep names {min(strangers)}, which this job does not use.")
        self.keep = with_earlier(keep, links)
        if both := self.keep & set(retrain):
            raise InputError(f"retrain names {min(both)}, but keep needs the stored one.")
        keepable = [link for link in links if link.name in self.keep]
        self._kept = from_first(choose_kept(store, keepable)) if keep else {}
        self.results: dict[str, StageResult] = {}
        self._filed: dict[str, Filed] = {}  # those of `results` that are in the store
        self._verified: dict[Entry, tuple[str, StageResult, Weights]] = {}

    @property
    def key(self) -> str:
        """That of the last stage, unless the chain keeps stages that other code trained."""
        *_, last = self.steps.values()
        older = {name: kept.key for name, kept in self._kept.items()}
        older = {name: key for name, key in older.items() if key != self.steps[name].key}
        return digest(last.key, older) if older else last.key

    def statuses(self) -> dict[str, Status]:
        """What a job would do now. This changes nothing in the store."""
        return {name: decision.status for name, decision in self._forecast().items()}

    def checkpoints(self) -> dict[str, Path]:
        """Those that stages would be resumed from."""
        return {name: each.checkpoint for name, each in self._forecast().items() if each.checkpoint}

    def announce(self) -> None:
        """Say what will be reused, and why the rest cannot be."""
        if rank() != 0:
            return
        forecast = self._forecast()
        for name, (status, reason, source, *_) in forecast.items():
            log.info("%-12s %s%s", name, _VERBS[status], f"  ({reason})" if reason else "")
            if source:
                lease(source.folder)
        if names := self._worth_keeping(forecast):
            log.info(
                "Only the code differs for %s. If the change cannot affect the weights, "
                "%s reuses what is stored.",
                ", ".join(names),
                f"keep={names[0]}" if len(names) == 1 else f"'keep=[{','.join(names)}]'",
            )

    def obtain(
        self, step: Link, train: Callable[[Path], Trained]
    ) -> tuple[Status, StageResult, Weights]:
        """`train` goes on from the checkpoint at its path, if there is one."""
        status, _, source, *_ = self._agreed(step)
        if source and status == "reused" and (step.name in self._kept or not self.storing):
            lease(source.folder)  # and no lock, which a job may hold for days
            result, weights = self._take(step, source)
        elif self.storing:
            status, result, weights = self._obtain_locked(step, train)
        else:
            with TemporaryDirectory() as scratch:
                trained = train(Path(scratch) / layout.CHECKPOINT)
            result, weights = self._result(step, trained), trained.weights
        self.results[step.name] = result
        return status, result, weights

    def _obtain_locked(
        self, step: Link, train: Callable[[Path], Trained]
    ) -> tuple[Status, StageResult, Weights]:
        link, upstream = place(step, self._filed)
        entry = self.store.entry(link.name, link.key, upstream)
        lease(entry.folder)
        with job_lock(entry.lock, step.name):
            decision = self._agreed(step)  # another job may have trained it meanwhile
            if rank() == 0:
                _prepare(entry, link, decision)
            from_all("prepared")
            if decision.status != "reused":
                trained = train(entry.checkpoint)
                if rank() == 0:
                    entry.finish(self._result(step, trained), trained.weights, step.extendable)
                from_all("stored")
            result, weights = self._take(step, entry)
            from_all("read")
        return decision.status, result, weights

    def _take(self, step: Link, entry: Entry) -> tuple[StageResult, Weights]:
        result, weights = self._read(entry)
        del self._verified[entry]
        self._filed[step.name] = self._file(step, self._filed, entry, result)
        entry.folder.touch()  # for pruning by last use
        return result, weights

    def _forecast(self) -> dict[str, _Decision]:
        decisions: dict[str, _Decision] = {}
        filed: dict[str, Filed] = {}
        for name, step in self.steps.items():
            status, _, source, *_ = decisions[name] = self._decide(step, filed)
            if source and status == "reused":
                filed[name] = self._file(step, filed, source, self._read(source)[0])
        return decisions

    def _agreed(self, step: Link) -> _Decision:
        return from_first(self._decide(step, self._filed) if rank() == 0 else _Decision("trained"))

    def _decide(self, step: Link, earlier: Mapping[str, Filed]) -> _Decision:
        if not earlier.keys() >= set(step.needs):
            asked = step.name in self.retrain
            return _Decision("trained", "as asked" if asked else why_not_stored(self.store, step))
        link, upstream = place(step, earlier)
        entry = self.store.entry(link.name, link.key, upstream)
        kept = self._kept.get(step.name)
        if kept and kept.key != link.key and self._can_keep(kept, link, upstream):
            return _Decision("reused", "kept, although other code trained it", kept.entry)
        # Beside a result, a checkpoint is that of an unfinished retraining.
        if self.storing and entry.checkpoint.exists():
            if is_intact(entry.checkpoint):
                return _Decision("resumed", checkpoint=entry.checkpoint)
            return _Decision("trained", "its checkpoint is damaged", damaged=entry.checkpoint)
        if entry.result.exists():
            try:
                result, _ = self._read(entry)
            except DamagedError:
                return _Decision("trained", "the stored one is damaged", damaged=entry.result)
            # A sweep retrains a stage once, not once for each of its jobs.
            if step.name not in self.retrain or (self.sweep and result.sweep == self.sweep):
                return _Decision("reused", source=entry)
        if step.name in self.retrain:
            return _Decision("trained", "as asked")
        return self._extension(link, upstream) or _Decision(
            "trained", why_not_stored(self.store, link)
        )

    def _can_keep(self, kept: Filed, link: Link, upstream: list[str]) -> bool:
        if kept.entry != self.store.entry(link.name, kept.key, upstream):
            return False  # an earlier stage had to be trained after all
        try:
            self._read(kept.entry)
        except DamagedError as error:
            log.warning("%s It cannot be kept.", error)
            del self._kept[link.name]
            return False
        return True

    def _extension(self, link: Link, upstream: list[str]) -> _Decision | None:
        """Going on from the longest stored run that differs only in having fewer epochs."""
        if not link.extendable or not self.storing:
            return None
        setting = link.epochs_setting
        shorter = {
            stored.recipe[setting]: entry
            for entry, stored in self.store.siblings(link.name, upstream)
            if link.differences(stored) == [setting]
            and stored.recipe[setting] < link.recipe[setting]
        }
        for epochs, entry in sorted(shorter.items(), reverse=True):
            if is_intact(entry.final_checkpoint):
                reason = f"from the stored run of {epochs} epochs"
                return _Decision("resumed", reason, entry, checkpoint=entry.final_checkpoint)
        return None

    def _worth_keeping(self, forecast: Mapping[str, _Decision]) -> list[str]:
        trained = [name for name, decision in forecast.items() if decision.status == "trained"]
        steps = [step for name, step in self.steps.items() if name not in self.retrain]
        kept = choose_kept(self.store, steps) if trained else {}
        older = [name for name in kept if kept[name].key != place(self.steps[name], kept)[0].key]
        return [name for name in older if name in trained and name not in self.keep]

    def _file(
        self, step: Link, earlier: Mapping[str, Filed], entry: Entry, result: StageResult
    ) -> Filed:
        kept = self._kept.get(step.name)
        key = kept.key if kept and kept.entry == entry else place(step, earlier)[0].key
        return Filed(entry, key, result.weights)

    def _read(self, entry: Entry) -> tuple[StageResult, Weights]:
        """Checking weights takes time, so it is done once for as long as their file stands."""
        stamped = stamp(str(entry.result)) if entry.result.exists() else ""
        if not stamped or entry not in self._verified or self._verified[entry][0] != stamped:
            self._verified[entry] = stamped, *entry.read()
        return self._verified[entry][1:]

    def _result(self, step: Link, trained: Trained) -> StageResult:
        return StageResult(
            epochs=trained.epochs,
            kept=trained.kept,
            weights=weights_digest(trained.weights),
            sweep=self.sweep,
            notes=trained.notes,
            code=step.code,
        )


def _prepare(entry: Entry, link: Link, decision: _Decision) -> None:
    entry.describe(link)
    if decision.damaged:
        log.warning("%s is damaged, so %s is trained again.", decision.damaged, link.name)
        entry.checkpoint.unlink(missing_ok=True)
    if decision.source and decision.status == "resumed":
        files.write(entry.checkpoint, decision.source.final_checkpoint.read_bytes())
