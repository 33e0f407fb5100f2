"""Everything that can refuse a job before its work starts."""

import logging
import secrets

from vehreid.checks import require_sound
from vehreid.data.datasets import open_dataset
from vehreid.data.digests import dataset_fingerprint
from vehreid.data.readers import VIEWPOINT_HELP
from vehreid.distributed import from_all, from_first, rank, world_size
from vehreid.errors import InputError
from vehreid.models.architecture import VamiConfig
from vehreid.training.job import Job
from vehreid.training.launch.hardware import Hardware
from vehreid.training.loading.table import ImageTable
from vehreid.training.plan import plan_chain
from vehreid.training.runner import ChainRunner

log = logging.getLogger(__name__)


def prepare(job: Job, hardware: Hardware) -> ChainRunner:
    _require_shared_cache(job)
    dataset = open_dataset(job.dataset, job.synthetic, job.cache_dir, job.evaluation.protocol)
    require_sound(dataset, job.evaluation, job.cache_dir, training=True)
    table = ImageTable.of(dataset)
    if isinstance(job.model, VamiConfig):
        job = job.model_copy(update={"model": _with_labelled_views(job.model, table.view_names)})

    steps = plan_chain(job, table, dataset_fingerprint(dataset, job.cache_dir), hardware.precision)
    for notice in dict.fromkeys(step.batch.notice for step in steps if step.batch.notice):
        log.warning(notice)
    log.info(
        f"{dataset.name}: {len(table.train):,} training images of {table.classes['vehicle']:,} "
        f"vehicles, on {world_size()} x {hardware.device.type} in {hardware.precision}"
    )
    return ChainRunner(job, steps, table, hardware)


def _with_labelled_views(model: VamiConfig, views: tuple[str, ...]) -> VamiConfig:
    if len(views) < 2:
        found = f"only the viewpoint {views[0]}" if views else "no viewpoints"
        raise InputError(
            f"The training images have {found}. stage=psa needs none.\n{VIEWPOINT_HELP}"
        )
    if views != model.views:
        log.info("VAMI uses the viewpoints that have labels: %s", ", ".join(views))
    return model.model_copy(update={"views": views})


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
