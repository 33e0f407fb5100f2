"""A job's report: one HTML file that holds all its pictures and loads nothing."""

import io
import logging
from base64 import b64encode
from pathlib import Path

import jinja2
import yaml
from PIL import Image

from vehreid import files
from vehreid.errors import InputError
from vehreid.inference.model import load
from vehreid.report import charts, published, tables
from vehreid.report.findings import THUMBNAIL_SIDE, Findings, examine
from vehreid.report.finished_job import FinishedJob
from vehreid.report.pictures import thumbnail
from vehreid.viewpoints import VIEWPOINTS

log = logging.getLogger(__name__)


def write_report(
    folder: Path,
    output: Path,
    cache_dir: Path,
    max_images: int,
    root: Path | None = None,
    device: str | None = None,
) -> list[str]:
    """Returns the warnings that head the page. Without its dataset, a job still has scores."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is one HTML file, so {output} must end in .html.")
    job = FinishedJob.read(folder)
    model = load(job.model_file, device, exact=True)
    findings, warnings = None, []
    try:
        test_set = job.open_test_set(cache_dir, root)
    except InputError as error:
        warnings.append(f"{error}\nThe report has only the scores and curves that the job saved.")
    else:
        findings = examine(job, model, test_set, max_images)
        if job.test_fingerprint is None:
            warnings.append("Without by_vehicle.json, a change to the dataset cannot be detected.")
    for warning in warnings:
        log.warning(warning)
    # A file's name need not be valid Unicode.
    files.write(output, _render(job, findings, warnings).encode(errors="replace"))
    return warnings


def _render(job: FinishedJob, findings: Findings | None, warnings: list[str]) -> str:
    stages, last = job.metrics["stages"], job.config["stage"]
    # Stages are scored by the dataset's protocol, so they share no chart with a curve by another.
    earlier = {} if job.evaluation.protocol else {n: s for n, s in stages.items() if n != last}
    comparable, incomparable = published.beside(job.metrics)
    pair_rows = (job.metrics["by_viewpoint_pair"] or {}).values()
    return _template().render(
        job=job,
        metrics=job.metrics,
        findings=findings,
        warnings=warnings,
        comparable=comparable,
        incomparable=incomparable,
        pair_scores=[score for row in pair_rows for score in row.values() if score is not None],
        cmc_chart=charts.cmc_chart(last, job.metrics["cmc"], earlier),
        cmc_has_stages=bool(earlier),
        training_charts={
            stage: charts.training_charts(curves, stages[stage]["epoch"])
            for stage, curves in job.history.items()
        },
        settings=yaml.safe_dump(job.config, sort_keys=False, allow_unicode=True),
        score_names=tables.SCORES,
        colours=charts.COLOURS,
        markers=list(zip(charts.MARKERS.values(), VIEWPOINTS, strict=True)),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vehreid.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": tables.percent,
        "grouped": "{:,}".format,
        "viewpoint": lambda name: name.replace("_", "-"),
        "file_name": lambda path: Path(path).name,
        "thumbnail": lambda path: thumbnail(path, THUMBNAIL_SIDE),
        "jpeg_uri": _jpeg_uri,
        "svg_uri": lambda svg: _data_uri("svg+xml", svg),
    }
    return environment.get_template("page.html")


def _jpeg_uri(picture: Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return _data_uri("jpeg", encoded.getvalue())


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
