"""Everything that can refuse a job before its work starts."""

import logging
import secrets

from vehreid.distributed import from_all, from_first, rank, world_size
from vehreid.errors import InputError
from vehreid.training.chain.plan import plan_chain
from vehreid.training.chain.runner import ChainRunner
from vehreid.training.job import Job
from vehreid.training.launch.hardware import Hardware
from vehreid.training.loading.table import ImageTable
from vehreid.training.running.data import JobData
from vehreid.training.trainer import require_sound_arguments

log = logging.getLogger(__name__)


def prepare(job: Job, hardware: Hardware) -> tuple[ChainRunner, JobData]:
    require_sound_arguments(job.trainer.arguments)
    _require_shared_cache(job)
    data = JobData.of(job)
    table = ImageTable.of(data.joined)
    model = job.model.for_viewpoints(table.view_names)
    if model != job.model:
        log.info("The model uses the viewpoints that have labels: %s", ", ".join(table.view_names))
    job = job.model_copy(update={"model": model})

    steps = plan_chain(job, table, data.fingerprint, hardware.precision)
    runner = ChainRunner(job, steps, table, hardware)
    for step in steps:
        runner.own_callbacks(step)  # which refuses bad ones
    for notice in dict.fromkeys(step.batch.notice for step in steps if step.batch.notice):
        log.warning(notice)
    names = " + ".join([data.joined.name, *(n for n, each in job.datasets.items() if each.train)])
    if data.joined.is_unlabelled:
        shown = f"in {table.sightings.track.max() + 1:,} tracks, with no ids read"
    else:
        shown = f"of {table.classes['vehicle']:,} vehicles"
    log.info(
        f"{names}: {len(table.train):,} training images {shown}, "
        f"on {world_size()} x {hardware.device.type} in {hardware.precision}"
    )
    return runner, data


def _require_shared_cache(job: Job) -> None:
    job.cache_dir.mkdir(parents=True, exist_ok=True)
    token = job.cache_dir / f".ranks-{from_first(secrets.token_hex(8))}"
    if rank() == 0:
        token.touch()
    from_all("written")
    shared = all(from_all(token.exists()))
    token.unlink(missing_ok=True)
    if not shared:
        raise InputError(
            f"cache_dir={job.cache_dir} must be on a disk that all the machines share."
        )
