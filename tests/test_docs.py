"""The commands and snippets of the README and the docs run as they are written, at size=tiny."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jobs import make_runner

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_page_runs(page, train, tmp_path, monkeypatch):
    shutil.copytree(Path(make_runner().table.paths[0]).parents[1], tmp_path / "my_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if page.name != "README.md":  # which trains its own
        train("stage=psa", "dataset=custom", "dataset.root=my_data", "output_dir=outputs/mine")

    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(
                code.replace(
                    "SyntheticConfig()",
                    "SyntheticConfig(train_vehicles=2, val_vehicles=0, test_vehicles=2)",
                ),
                names,
            )
        else:
            script = code.replace("size=small", "size=tiny")
            result = subprocess.run(["bash", "-euc", script], capture_output=True, text=True)
            assert result.returncode == 0, f"{code}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
