"""A job's report: its scores, curves, mistakes and attention maps on one page."""

import logging
from pathlib import Path

import yaml

from vehreid.errors import InputError
from vehreid.inference.model import Trust, load
from vehreid.report import charts, old_scoring, published, tables
from vehreid.report.findings import THUMBNAIL_SIDE, Findings, examine
from vehreid.report.finished_job import FinishedJob
from vehreid.report.history import loss_names
from vehreid.report.pictures import thumbnail
from vehreid.report.rendering import require_page_path, write_page
from vehreid.report.saved_results import may_have_counted_frames
from vehreid.viewpoints import VIEWPOINTS

log = logging.getLogger(__name__)


def write_report(
    folder: Path,
    output: Path,
    cache_dir: Path,
    max_images: int,
    root: Path | None = None,
    device: str | None = None,
    trust: Trust = (),
) -> list[str]:
    """Returns the warnings that head the page. Without its dataset, a job still has scores."""
    job = FinishedJob.read(folder)
    require_page_path(output)
    model = load(job.model_file, device, exact=True, trust=trust)
    findings, warnings = None, tables.debug_warnings(job.metrics)
    try:
        test_set = job.open_test_set(cache_dir, root, trust)
    except InputError as error:
        warnings.append(f"{error}\nThe report has only the scores and curves that the job saved.")
    else:
        findings = examine(job, model, test_set, max_images)
        if may_have_counted_frames(job.config, job.metrics):
            warnings += old_scoring.warnings(test_set, job.metrics["protocol"])
        if job.test_fingerprint is None:
            warnings.append("Without by_vehicle.json, a change to the dataset cannot be detected.")
    for warning in warnings:
        log.warning(warning)
    _write(output, job, findings, warnings)
    return warnings


def _write(output: Path, job: FinishedJob, findings: Findings | None, warnings: list[str]) -> None:
    stages, last = job.metrics["stages"], job.config["stage"]
    # An old job does not say, and scored its stages by the dataset's protocol whatever it named.
    protocol = job.metrics["protocol"]
    unsaid = None if job.evaluation.protocol else protocol
    other_protocol = any(stage.get("protocol", unsaid) != protocol for stage in stages.values())
    earlier = {
        name: stage
        for name, stage in stages.items()
        if name != last and "rank1" in stage and not other_protocol
    }
    comparable, incomparable = published.beside(job.metrics)
    pair_rows = (job.metrics["by_viewpoint_pair"] or {}).values()
    filters = {
        "viewpoint": lambda name: name.replace("_", "-"),
        "file_name": lambda path: Path(path).name,
        "thumbnail": lambda path: thumbnail(path, THUMBNAIL_SIDE),
    }
    write_page(
        output,
        "page.html",
        filters,
        job=job,
        metrics=job.metrics,
        findings=findings,
        warnings=warnings,
        comparable=comparable,
        incomparable=incomparable,
        pair_scores=[score for row in pair_rows for score in row.values() if score is not None],
        cmc_chart=charts.cmc_chart(last, job.metrics["cmc"], earlier),
        cmc_has_stages=bool(earlier),
        stages_have_other_protocol=other_protocol,
        training_charts={
            name: charts.training_charts(
                curves, loss_names(stages[name], curves), stages[name]["epoch"]
            )
            for name, curves in job.history.items()
        },
        settings=yaml.safe_dump(job.config, sort_keys=False, allow_unicode=True),
        score_names=tables.SCORES,
        colours=charts.COLOURS,
        markers=list(zip(charts.MARKERS.values(), VIEWPOINTS, strict=True)),
    )
