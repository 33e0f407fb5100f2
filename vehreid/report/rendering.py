"""Writing a page: one HTML file that holds all its pictures and loads nothing."""

import io
from base64 import b64encode
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from vehreid import files
from vehreid.console import printable
from vehreid.errors import InputError
from vehreid.report.tables import percent


def require_page_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is one HTML file, so {path} must end in .html.")
    files.require_writable(path)


def write_page(
    path: Path, template: str, filters: Mapping[str, Callable[..., Any]], **values: Any
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vehreid.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "grouped": "{:,}".format,
        "jpeg_uri": _jpeg_uri,
        "svg_uri": lambda svg: _data_uri("svg+xml", svg),
        **filters,
    }
    lines = environment.get_template(template).render(values).split("\n")
    # HTML escaping leaves control codes as they are.
    files.write(path, "\n".join(x if x.isprintable() else printable(x) for x in lines))


def _jpeg_uri(picture: Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return _data_uri("jpeg", encoded.getvalue())


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
