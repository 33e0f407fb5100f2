"""Writing a report, and reading it as a browser would."""

import base64
import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from typer.testing import CliRunner

from vehreid.cli import app


class Page(HTMLParser):
    """The report as an element tree, read as a browser would read it."""

    def __init__(self, file):
        super().__init__()
        self.builder = ElementTree.TreeBuilder()
        self.feed(Path(file).read_text(encoding="utf-8"))
        self.root = self.builder.close()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in ("img", "meta"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)

    def __getitem__(self, name):
        return self.root.find(f".//*[@id='{name}']")

    def rows(self, name):
        return [[text(cell) for cell in row] for row in self[name].iter("tr")]


def text(element):
    return " ".join("".join(element.itertext()).split())


def content(image):
    return base64.b64decode(image.get("src").partition(",")[2])


def run(job, *options):
    result = CliRunner().invoke(
        app, ["report", *map(str, (job, *options)), "--json"], catch_exceptions=False
    )
    return json.loads(result.stdout)


def report(job, *options):
    return Page(run(job, *options)["path"])
